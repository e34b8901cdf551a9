// Removes "for some k" from a condition, exactly, where k occurs only in monotone comparisons.
//
// The least k that meets such a condition is either the first in range or one at which a comparison
// turns true, so only those need trying. For a window,
//
//   some k in [0, 64) has lo <= k and k < hi
//
// becomes (lo <= 0 and 0 < hi) or (0 <= lo < 64 and lo < hi).
#pragma once

#include <optional>

#include "ir/contract.h"

namespace pavo::prover::data {

/// Empty if the condition is not of that kind, or needs too many tries.
std::optional<Expr> eliminate(const Binder& binder, const Expr& condition);

}  // namespace pavo::prover::data
