// Getting at the elements of values.
//
// An operation names the elements that it wants in each register, as points, and does not care
// where they are. If the thread holds them already they are only renamed, which makes broadcasts,
// transposes, most slices, and a product feeding the next product free. Otherwise they travel
// through scratch memory.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

Points points_of(const Context& context, const Layout& layout);
/// Whether a point is an element of the tile, and not padding.
Expr inside(const Point& point, const tile::Shape& shape);

/// Where an operand is read for the `points` of a tile of shape `whole` that it broadcasts to.
Points broadcast_points(const tile::Shape& operand, const tile::Shape& whole, const Points& points);

struct Request {
  ValueId value = absent;
  Points points;
  /// The registers are only renamed or accumulated into, so a wgmma may still be writing them.
  bool in_flight = false;
};
/// One trip through scratch memory serves all the requests that need one.
std::vector<Regs> fetch_all(Context& context, std::vector<Request> requests);
Regs fetch(Context& context, ValueId value, Points points, bool in_flight = false);
/// Reads a tile that is no value of the kernel.
Regs fetch(Context& context, const Held& tile, const tile::Shape& shape, const Points& points);

/// An integer or bool value at points that it broadcasts to. An absent mask is true.
Exprs integers(Context& context, ValueId value, const Points& points);
Expr integer(Context& context, ValueId scalar);

/// `regs`, with `fill` in place of those whose condition is false.
Regs masked(Context& context, Regs regs, const Exprs& conditions, Reg fill);

/// The range of an integer value that has been bound, or that has a formula.
Interval range_of_value(Context& context, ValueId value);
/// The type of the registers that hold values of this type and range.
DType storage_type(DType dtype, Interval range = {});

/// Records where a value is. Without a range, an integer may be anything that its type holds.
void bind(Context& context, ValueId value, Layout layout, Regs regs, Interval range = {});
void bind_scalar(Context& context, ValueId value, const Expr& expr);

}  // namespace pavo::lowering
