// Happens-before between two accesses of one block.
//
// An access is before another if it has finished and then one of these lies between them: the
// program order of one thread, a `pv.sync()` of their role copy, or a pipe call that the other
// end has waited for, perhaps by way of further roles.
#pragma once

#include "verify/pipe_ends.h"
#include "verify/timeline.h"

namespace pavo::prover {

/// One execution of an access, on one element.
struct Touch {
  const MemoryAccess* access = nullptr;
  /// Its renaming covers `access->element` as well.
  Point point;
  /// Whether `point.actor.thread` is the thread that makes it. Any thread may handle any element
  /// of a tile.
  bool has_thread = false;
  /// A barrier outside all loops that follows it, and by which it is known to have finished.
  tile::OpId settled_by = tile::absent;
};

/// The number of a slot that is in scope at the point.
Expr slot_number(Timeline& timeline, Point point, tile::ValueId slot);

Touch any_touch(Timeline& timeline, const MemoryAccess& access, int turn = 0);

/// Satisfiable wherever `first` is not known to finish before `second` starts, through chains of at
/// most `pipes` pipe calls. It has fresh variables, so it must not be negated.
Expr may_not_precede(Timeline& timeline, const Touch& first, const Touch& second, int pipes);

}  // namespace pavo::prover
