// One execution of an operation, for questions that involve several.
#pragma once

#include "verify/symbols.h"

namespace pavo::prover {

struct Moment {
  tile::OpId op = tile::absent;
  /// What stands for each of the variables in `Symbols::moment(op)`. The others stand for
  /// themselves, so `Moment{op}` is the moment that `Symbols` speaks of.
  ExprMap<Expr> renaming;

  /// What an expression about `Symbols::moment(op)` is at this moment.
  Expr operator()(const Expr& expr) const { return substitute(expr, renaming); }
  Exprs operator()(const Exprs& exprs) const;
};

/// What another moment has in common with the one that `Symbols` speaks of. Each includes those
/// before it; trips are never shared.
enum class Sharing : uint8_t { Nothing, Item, Copy, Thread };

/// An arbitrary execution of `op`, with fresh variables for whatever is not shared.
Moment another_moment(Symbols& symbols, tile::OpId op, Sharing sharing);

/// Whether `first` comes strictly before `second` in program order. Both must be in one item and
/// role.
Expr precedes(const Symbols& symbols, const Moment& first, const Moment& second);

/// The For operations around `op`, outermost first.
std::vector<tile::OpId> enclosing_loops(const tile::Kernel& kernel, tile::OpId op);

/// Whether `inner` is `outer` or lies in one of its regions.
bool encloses(const tile::Kernel& kernel, tile::OpId outer, tile::OpId inner);

/// Whether two lists agree entry by entry.
Expr all_equal(const Exprs& left, const Exprs& right);

}  // namespace pavo::prover
