// `pv.requires` on concrete arguments, at every value of its binders.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/contract.h"
#include "runtime/call.h"

namespace pavo::runtime {

/// Where a requirement does not hold.
struct Violation {
  struct Read {
    int tensor = 0;
    std::vector<int64_t> index;
    char* element = nullptr;  ///< Null if the index is outside the tensor.
    std::string description;  ///< Such as "token[3]=-2".
  };
  NamedIntegers variables;
  std::vector<Read> reads;
};

/// Tensors in the CPU's memory, in the contract's order. Those that are not read may be empty.
using HostViews = std::span<const std::optional<TensorView>>;

/// Calls `visit` at each violation, with a function that tests that place again. It may change the
/// tensors meanwhile. `integers` are the dims and scalars.
void for_each_violation(
    const Requirement& requirement, const Contract& contract, const NamedIntegers& integers,
    HostViews tensors,
    const std::function<void(const Violation&, const std::function<bool()>& holds)>& visit);

/// Throws a UserError at the first violation.
void check_requirement(const Requirement& requirement, const Contract& contract,
                       const NamedIntegers& integers, HostViews tensors);

/// The tensors whose contents these requirements read.
std::vector<int> tensors_read(const std::vector<Requirement>& requirements,
                              const Contract& contract);

[[noreturn]] void refuse_violation(const Requirement& requirement, const Violation& violation);
[[noreturn]] void refuse_overflow(const Requirement& requirement);

}  // namespace pavo::runtime
