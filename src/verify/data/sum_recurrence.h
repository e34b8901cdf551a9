// Finds the sums that a loop builds. The body is described once with holes for what the carried
// value already holds, and has to come out as "the hole, perhaps scaled, plus new terms".
#pragma once

#include "verify/data/recurrence.h"
#include "verify/data/sums.h"

namespace pavo::prover::data {

struct SumRecurrence {
  /// The placeholder in this value's holes.
  Expr carried;
  /// Where, at the start of a trip, the carried value has nothing to lose: it is an empty sum, or
  /// the trip makes garbage of it.
  Expr nothing_to_lose;
  /// Either neither has an open sum with a hole, or both have one open sum, which always holds.
  Sums initial;
  Sums step;
};

/// The sums after `loop.done` trips, or nothing if the recurrence has another form.
std::optional<Sums> solve_recurrence(const Loop& loop, const SumRecurrence& recurrence);

}  // namespace pavo::prover::data
