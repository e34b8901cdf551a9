// The integer and bool values of a kernel as expressions, at an arbitrary moment of an arbitrary
// launch: some item, some role copy, some thread, some trip of each loop.
//
// To speak of another moment, substitute for the variables: `trip(loop) - 1` for the trip before,
// fresh item coordinates for another item. An element of an integer input is
// `Expr::apply(tensor name, indices)`. What has no closed form, such as a comparison of floats, is
// an unknown function of the element's coordinates and of `moment(op)`, so that it may differ
// wherever the real value may.
#pragma once

#include <memory>

#include "ir/tile.h"

namespace pavo::prover {

class Symbols {
 public:
  explicit Symbols(const tile::Kernel& kernel);
  ~Symbols();

  const tile::Kernel& kernel() const;

  /// The element at `coordinates`, which broadcast: a scalar ignores them.
  Expr value(tile::ValueId value, const Exprs& coordinates = {});
  /// As `value`, and true for an absent mask.
  Expr mask(tile::ValueId mask, const Exprs& coordinates = {});
  /// As `value`, for an operand of `user`. They differ only for a per-thread value from outside the
  /// user's role, which this restates over the role's `copy` and `thread`.
  Expr operand(tile::OpId user, tile::ValueId value, const Exprs& coordinates = {});

  /// One variable for each axis of the grid.
  const Exprs& item() const;
  /// Whether `item()` is an item of the grid, padded to whole clusters, and is not skipped.
  Expr item_exists() const;
  /// The variable for a role's copy; 0 if the role is absent or has one copy.
  Expr copy(tile::OpId role) const;
  /// The variable for a thread's number within its role copy, or within the block if absent.
  Expr thread(tile::OpId role) const;
  /// The variable that counts a For's trips from 0, and how many it makes, which is never negative.
  /// Expressions are simplified for trips that exist: guard whatever is substituted for one.
  Expr trip(tile::OpId loop) const;
  Expr trips(tile::OpId loop);

  /// The variables that tell one execution of an operation from another: the item, the copy, the
  /// thread if the operation is per-thread, and the enclosing loops' trips, outermost first.
  Exprs moment(tile::OpId op) const;
  /// Whether the operation runs at `moment(op)`: the item and trips exist and the conditions hold.
  Expr reached(tile::OpId op);

  /// The sum of `term` for `variable` from 0 to `count` - 1, all within the variable's range. If
  /// there is no closed form it is an unknown function, the same one for the same term.
  Expr sum(const Expr& term, const Expr& variable, const Expr& count);
  /// What is known of the unknown functions that a condition applies. `Session` assumes it.
  Exprs facts(const Expr& condition);

  /// The value that an application stands for, if it is one with no closed form; or else absent.
  tile::ValueId unknown_value(const Expr& application) const;

  /// A variable that no one else has.
  Expr fresh(const std::string& hint, Interval range = {});
  /// Fresh coordinates of an arbitrary element of a tile. A unit axis gets 0.
  Exprs element(const tile::Shape& shape);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pavo::prover
