// Loops, slices and dead code, by the names that statements read and write.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// `for variable in range(start, stop, step)`, with a positive constant step.
struct Range {
  std::string variable;
  Expression start;
  Expression stop;
  Expression step;
  bool is_never_empty = false;  ///< Plainly so, for every shape.

  Expression trips() const;
  /// The variable's value on a trip, counted from 0.
  Expression at(const Expression& trip) const;
  /// `range(...)` with other bounds.
  Expression spelt(const Expression& first, const Expression& last) const;
};

std::optional<Range> range_of(const Draft& draft, const Statement& statement);

/// A statement's place.
struct Place {
  Block* block = nullptr;
  size_t position = 0;

  Statement& statement() const { return block->at(position); }
};

/// The first statement in the block, at any depth and parents first, that passes the test.
std::optional<Place> find(Block& block, const std::function<bool(const Statement&)>& test);
/// The first innermost loop over a range that has a product in it.
Place product_loop(Draft& draft);
/// The role that does the products.
Statement& math_role(Draft& draft);

/// Only gives variables values, so it may be moved or dropped.
bool is_pure(const Statement& statement);

/// The statements that `is_root` picks, inside the loops and branches that hold them, with the pure
/// statements that those need.
Block slice(const Block& block, const std::function<bool(const Statement&)>& is_root);
/// Drops the pure statements whose results nothing needs.
void remove_dead_code(Block& block);

/// Moves each part of a statement that passes the test, unless it is all that is assigned, to a
/// variable of its own just above. Returns whether there was any.
bool hoist(Draft& draft, const Test& test, const std::string& name);

}  // namespace pavo::rewriting
