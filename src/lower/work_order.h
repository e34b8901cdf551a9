// The order in which a grid's items are dealt out.
//
// A unit of work is one item for each block of a cluster. Units are numbered with the last axis
// fastest, except that with `group` the last two axes are walked down that many rows and then one
// column across, so that the blocks running together share operands in L2.
#pragma once

#include "algebra/expr.h"

namespace pavo::lowering {

struct WorkOrder {
  Exprs extents;  ///< In clusters.
  int64_t group = 1;

  Expr count() const;
  Exprs position(const Expr& number) const;
  /// The inverse of `position`.
  Expr number(const Exprs& position) const;
};

}  // namespace pavo::lowering
