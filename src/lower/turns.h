// Roles whose copies take items in turn.
//
// A copy cannot know how far the others have turned the pipes, so the cursors travel with the turn,
// through shared memory. The turn is taken before the first statement that uses a pipe, and passed
// on after the last that takes a slot. So one copy's epilogue overlaps the next copy's products.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// Run by one thread before anything else.
void initialise_turns(Context& context);

/// For the current crew. It does nothing unless the copies alternate.
class Turns {
 public:
  explicit Turns(Context& context);

  /// Called once at the top of the loop over items.
  Expr next_item_is_mine() const;
  /// Called around each of the role's outermost operations.
  void before(OpId op) const;
  void after(OpId op) const;

 private:
  Context& context_;
  Reg owner_ = absent;   ///< The copy that the next item belongs to.
  Reg parity_ = absent;  ///< Of this copy's next wait for its turn.
  OpId first_ = absent;
  OpId last_ = absent;
};

}  // namespace pavo::lowering
