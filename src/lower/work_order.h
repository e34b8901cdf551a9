// The order in which a grid's items are dealt out.
//
// A unit of work is one item for each block of a cluster. The grid's last axis gives the columns,
// and all the others together the rows. Units are numbered down a band of `group` rows and then one
// column across, so that the blocks running together share operands in L2.
#pragma once

#include "algebra/expr.h"

namespace pavo::lowering {

struct WorkOrder {
  /// Any `group` will do: one below 1 counts as 1.
  WorkOrder(Exprs extents, const Expr& group);

  Exprs extents;  ///< In clusters.
  Expr rows = 1;
  Expr group;
  Expr band;  ///< The units in `group` rows. Kept apart so that a launch can multiply it out.

  Expr count() const { return rows * extents.back(); }
  Exprs position(const Expr& number) const;
  /// The inverse of `position`.
  Expr number(const Exprs& position) const;
};

}  // namespace pavo::lowering
