// Guesses which item, trip, thread or element produces a given index.
//
//   64 * i + row == m                  gives  i = m // 64, row = m % 64
//   (step + i) % steps == tile         gives  step = (tile - i) % steps
//   t // 32 == r and t % 32 ^ r == c   gives  t = 32 * r + (c ^ r)
//   offsets[b] + i == row              gives  b = the sequence of row, i = row - offsets[b]
//
// Nothing rests on a guess being right: callers put it to the solver.
#pragma once

#include "verify/data/scope.h"

namespace pavo::prover::data {

/// Which solution to aim for if there are several.
enum class Prefer : uint8_t { First, Last };

/// A value for each unknown that should make `values` equal `targets`. The unknowns are listed
/// outermost first, and occur neither in the targets nor in the result. Where that leaves a choice,
/// it tries to meet `guard`, such as `lane == 0`.
Assignment invert(const Symbols& symbols, const Binders& unknowns, const Exprs& values,
                  const Exprs& targets, const Expr& guard = 1, Prefer prefer = Prefer::First);

/// The only solution that there can be, if algebra alone shows that there is at most one. The
/// solver is slow to see that of a swizzle, or of many digits.
std::optional<Assignment> exact_inverse(Symbols& symbols, const Binders& unknowns,
                                        const Exprs& values, const Exprs& targets);

}  // namespace pavo::prover::data
