// Whether a candidate's output is the original's, up to a different order of rounding.
#pragma once

#include <optional>
#include <string>

#include "ir/contract.h"
#include "runtime/host_tensor.h"

namespace pavo::search {

/// A few units in the last place of the coarsest float type among the kernel's tensors.
double tolerance_for(const Contract& contract);

/// The first element that differs, if any. A float may be off by `tolerance` times the sum of its
/// own size and the tensor's typical size. Infinities, NaNs and integers must match.
std::optional<std::string> first_difference(const runtime::HostTensor& expected,
                                            const runtime::HostTensor& actual, double tolerance);

}  // namespace pavo::search
