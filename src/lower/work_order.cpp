#include "lower/work_order.h"

namespace pavo::lowering {

WorkOrder::WorkOrder(Exprs extents, const Expr& group) : extents(std::move(extents)) {
  for (size_t axis = 0; axis + 1 < this->extents.size(); ++axis) rows = rows * this->extents[axis];
  this->group = max(min(group, max(rows, 1)), 1);
  band = this->group * this->extents.back();
}

Exprs WorkOrder::position(const Expr& number) const {
  if (extents.size() == 1) return {number};
  const Expr top = number / band * group;
  const Expr in_band = number % band;
  const Expr height = max(min(rows - top, group), 1);
  Exprs position(extents.size());
  position.back() = in_band / height;
  Expr row = min(top + in_band % height, rows.range().high);
  for (size_t axis = extents.size() - 2; axis > 0; --axis) {
    position[axis] = row % extents[axis];
    row = row / extents[axis];
  }
  position[0] = row;
  return position;
}

Expr WorkOrder::number(const Exprs& position) const {
  Expr row = 0;
  for (size_t axis = 0; axis + 1 < extents.size(); ++axis)
    row = row * extents[axis] + position[axis];
  const Expr top = row / group * group;
  return top * extents.back() + position.back() * min(rows - top, group) + row - top;
}

}  // namespace pavo::lowering
