// A program's scratch: the tensors that its launches have after the program's own.
#pragma once

#include <functional>

#include "runtime/signature.h"

namespace pavo::runtime {

class Scratch {
 public:
  /// `inner` is that of any of the launches, and must outlive this.
  explicit Scratch(const Signature& inner);

  /// The call that every launch gets, for one that has passed the guards of the `program`.
  /// `allocate` gives so many bytes on the call's device, aligned to 16.
  Call added_to(const Call& call, const Contract& program,
                const std::function<char*(int64_t)>& allocate) const;

 private:
  const Signature& inner_;
  std::vector<Formula> derived_dims_;
};

}  // namespace pavo::runtime
