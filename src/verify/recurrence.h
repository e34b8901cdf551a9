// Closed forms for an integer that a loop carries.
#pragma once

#include "verify/sums.h"

namespace pavo::prover {

/// A value starts as `initial`, and on trip number `trip` goes from `current` to `next`.
struct Recurrence {
  Expr initial;
  Expr current;  ///< A variable.
  Expr next;
  Expr trip;  ///< A variable.
};

/// The value after `count` trips, if it has a closed form: offsets, counters, ring positions,
/// toggles, and anything in a short loop.
std::optional<Expr> value_after(const Recurrence& recurrence, const Expr& count, Sums& sums);

/// An interval that the value never leaves.
Interval invariant_range(const Recurrence& recurrence);

}  // namespace pavo::prover
