// Whether a candidate's output is the original's, up to a different order of rounding.
#pragma once

#include <optional>
#include <string>

#include "ir/contract.h"
#include "runtime/host_tensor.h"

namespace pavo::validation {

/// A few units in the last place of the coarsest float type among the kernel's tensors.
double tolerance_for(const Contract& contract);

/// How the two differ, if they do, in words that follow the tensor's name.
///
/// A float may be off by `tolerance` times the sum of its own size and the typical size, which is
/// that of its row or of the tensor. Overall the error may be half of `tolerance`. Infinities, NaNs
/// and integers must match.
std::optional<std::string> difference(const runtime::HostTensor& expected,
                                      const runtime::HostTensor& actual, double tolerance);

}  // namespace pavo::validation
