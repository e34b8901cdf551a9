#include "lower/work_order.h"

namespace pavo::lowering {

Expr WorkOrder::count() const {
  Expr total = 1;
  for (const Expr& extent : extents) total = total * extent;
  return total;
}

Exprs WorkOrder::position(const Expr& number) const {
  const auto rank = static_cast<int>(extents.size());
  Exprs position(rank);
  Expr rest = number;
  int axis = rank - 1;
  if (group > 1 && rank >= 2) {
    const Expr& rows = extents[rank - 2];
    const Expr& columns = extents[rank - 1];
    const Expr in_plane = rank == 2 ? number : number % (rows * columns);
    const Expr top = in_plane / (group * columns) * group;
    const Expr in_band = in_plane % (group * columns);
    const Expr height = max(min(rows - top, group), 1);
    position[rank - 2] = top + in_band % height;
    position[rank - 1] = in_band / height;
    rest = number / (rows * columns);
    axis = rank - 3;
  }
  for (; axis >= 0; --axis) {
    position[axis] = axis == 0 ? rest : rest % extents[axis];
    rest = rest / extents[axis];
  }
  return position;
}

Expr WorkOrder::number(const Exprs& position) const {
  const size_t rank = extents.size();
  const size_t plain_axes = group > 1 && rank >= 2 ? rank - 2 : rank;
  Expr number = 0;
  for (size_t axis = 0; axis < plain_axes; ++axis) number = number * extents[axis] + position[axis];
  if (plain_axes == rank) return number;
  const Expr& rows = extents[rank - 2];
  const Expr top = position[rank - 2] / group * group;
  return (number * rows + top) * extents[rank - 1] + position[rank - 1] * min(rows - top, group) +
         position[rank - 2] - top;
}

}  // namespace pavo::lowering
