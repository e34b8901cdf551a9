// The blocks of a cluster. A block's rank is its offset along each grid axis in mixed radix, with
// the first axis least significant.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// The blocks that differ from this one only along one axis of the grid.
struct Partners {
  int64_t count = 1;
  Expr position;  ///< This block's, among them.
  Expr first_rank;
  int64_t rank_stride = 1;

  Expr rank(const Expr& partner) const { return first_rank + partner * rank_stride; }
  /// Whether each can fetch a share of the rows of such a box.
  bool can_share(const tile::Shape& box) const {
    return box.size() > 1 && box[box.size() - 2] % (8 * count) == 0;
  }
};

/// Along an absent axis, this block alone.
inline Partners partners_along(const Context& context, int axis) {
  if (axis == absent) return {.first_rank = context.cluster_rank};
  const tile::Shape& cluster = context.grid().cluster;
  const int64_t stride = tile::element_count({cluster.begin(), cluster.begin() + axis});
  const Expr position = context.cluster_rank / stride % cluster[axis];
  return {cluster[axis], position, context.cluster_rank - position * stride, stride};
}

}  // namespace pavo::lowering
