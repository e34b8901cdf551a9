// Bounds on the scalars that a loop carries with no closed form, such as `0 <= low <= high <= N` in
// a binary search. Likely bounds are guessed, and dropped until those left keep one another true.
#pragma once

#include <map>

#include "verify/symbols.h"

namespace pavo::prover {

class LoopInvariants {
 public:
  /// Whether no launch meets a condition. It may ask for `facts` in turn.
  using Refuter = std::function<bool(const Expr&)>;

  LoopInvariants(Symbols& symbols, Refuter impossible)
      : symbols_(symbols), impossible_(std::move(impossible)) {}

  /// What is known of the carried scalars that a condition mentions.
  Expr facts(const Expr& condition);

 private:
  /// The bounds, over a variable for the number of trips made.
  const Expr& invariant(tile::OpId loop);

  Symbols& symbols_;
  Refuter impossible_;
  std::map<tile::OpId, Expr> invariants_;
};

}  // namespace pavo::prover
