// Python objects as tensor arguments. Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "ir/contract.h"
#include "runtime/call.h"

namespace pavo::bindings {

/// The Python side of this file: the module `pavo._frameworks`.
nanobind::handle frameworks();

/// Reads the tensors of one call, which stay valid for as long as it and the objects live.
class TensorReader {
 public:
  /// Whether the object has DLPack's table of C functions, which is many times quicker than its
  /// Python protocol. These should be read first, since they decide the stream.
  static bool has_exchange_table(nanobind::handle object);

  runtime::TensorView read(nanobind::handle object, const TensorParameter& parameter);
  /// The current stream of the first GPU tensor's framework.
  void* stream() const { return stream_.value_or(nullptr); }

 private:
  runtime::TensorView read_capsule(nanobind::handle object, const TensorParameter& parameter);

  std::optional<void*> stream_;
  std::vector<nanobind::object> capsules_;
};

}  // namespace pavo::bindings
