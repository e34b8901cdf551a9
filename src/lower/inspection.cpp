// Operations that look at values without changing any: the language's conditions, assertions on
// tags, and printing.
#include "base/text.h"
#include "lower/checks.h"
#include "lower/layout_choices.h"
#include "lower/operations.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

/// A layout in which to look at a tile of this shape, best the one that `value` is in.
Layout viewing_layout(const Context& context, ValueId value, const tile::Shape& shape) {
  const Layout& own = context.layouts.of_value[value];
  return context.shape(value) == shape && !own.axes.empty()
             ? own
             : plain_layout(shape, context.crew.team.threads);
}

void print_tile(Context& context, const std::string& label, ValueId value) {
  Builder& builder = context.builder;
  const tile::Shape& shape = context.shape(value);
  const Layout layout = viewing_layout(context, value, shape);
  const Points points = points_of(context, layout);
  const Regs elements = fetch(context, value, points);
  for (size_t i = 0; i < points.size(); ++i) {
    builder.when(layout.is_first_holder(context.crew.thread) && inside(points[i], shape), [&] {
      thread::Print line{std::vector<std::string>(shape.size(), ", "),
                         builder.compute_all(points[i])};
      line.pieces.front() = label + "[";
      line.pieces.insert(line.pieces.end(), {"] = ", ""});
      line.values.push_back(elements[i]);
      builder.emit(std::move(line));
    });
  }
}

}  // namespace

void lower_action(Context& context, const tile::Require& require) {
  using Reason = tile::Require::Reason;
  const Points points = points_of(context, viewing_layout(context, require.value, require.shape));
  const Exprs values = integers(context, require.value, points);
  const Exprs masks = integers(context, require.mask, points);
  const Exprs lows = integers(context, require.low, points);
  const Exprs highs = integers(context, require.high, points);
  const FindingKind kind =
      require.reason == Reason::InBounds ? FindingKind::Bounds : FindingKind::Arithmetic;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto unless = [&](const Expr& holds, const char* problem, const Exprs& shown) {
      check(context, kind, implies(masks[i] && inside(points[i], require.shape), holds),
            require.subject + problem, shown, points[i]);
    };
    if (require.reason == Reason::NonZero) unless(!!values[i], " is 0", {});
    if (require.low != absent)
      unless(values[i] >= lows[i], " is {}, and must be at least {}", {values[i], lows[i]});
    if (require.high != absent)
      unless(values[i] < highs[i], " is {}, and must be below {}", {values[i], highs[i]});
  }
}

void lower_action(Context& context, const tile::AssertTags& assertion) {
  Builder& builder = context.builder;
  thread::Observe observe;
  for (const ValueId value : assertion.operands) {
    const tile::Shape& shape = context.shape(value);
    const Points points = points_of(context, viewing_layout(context, value, shape));
    Exprs positions;
    for (const Point& point : points) {
      Expr position = 0;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        position = position * shape[axis] + point[axis];
      positions.push_back(select(inside(point, shape), position, -1));
    }
    observe.operands.push_back(
        {shape, fetch(context, value, points), builder.compute_all(positions)});
  }
  for (const tile::AssertTags::Capture& capture : assertion.captures) {
    observe.captures.push_back(builder.compute(integer(context, capture.value)));
  }
  builder.emit(std::move(observe));
}

void lower_action(Context& context, const tile::Hint& hint) {
  if (context.target.vendor == Vendor::Amd) context.builder.emit(hint);
}

void lower_action(Context& context, const tile::Print& print) {
  Builder& builder = context.builder;
  thread::Print scalars{{print.label}};
  tile::Values tiles;
  for (const ValueId value : print.values) {
    if (!context.shape(value).empty()) {
      tiles.push_back(value);
      continue;
    }
    if (!print.label.empty() || !scalars.values.empty()) scalars.pieces.back() += ' ';
    scalars.pieces.emplace_back();
    scalars.values.push_back(fetch(context, value, {{}})[0]);
  }
  if (!scalars.values.empty() || tiles.empty()) {
    builder.when(context.op().per_thread ? Expr(1) : context.crew.is_leader(),
                 [&] { builder.emit(scalars); });
  }
  for (const ValueId value : tiles) print_tile(context, print.label, value);
}

}  // namespace pavo::lowering
