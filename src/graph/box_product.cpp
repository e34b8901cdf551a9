#include "graph/box_product.h"

#include <algorithm>
#include <bit>
#include <span>

#include "base/text.h"
#include "graph/boxes.h"

namespace pavo::graph {
namespace {

constexpr int64_t side = 64;

/// An axis of a tile, and the expression for its first coordinate.
struct Side {
  TiledAxis tiled;
  Expr start;

  const Expr& variable() const { return tiled.axis.variable; }
};

Side side_of(const Axis& axis) {
  return {{axis, side, true}, Expr::variable("tile_" + axis.variable.name()) * side};
}

/// A box of `name[index]`, whose axes are in the tensor's order.
std::string spelt_box(const std::string& name, const Exprs& index, const Side& first,
                      const Side& second) {
  std::vector<std::string> subscripts;
  std::vector<std::string> origin;
  Extents shape;
  for (const Expr& each : index) {
    const Side* along = contains(each, first.variable())    ? &first
                        : contains(each, second.variable()) ? &second
                                                            : nullptr;
    subscripts.push_back(along == nullptr ? to_string(each) : ":");
    if (along == nullptr) continue;
    origin.push_back(to_string(substitute(each, {{along->variable(), along->start}})));
    shape.push_back(along->tiled.tile);
  }
  while (!subscripts.empty() && subscripts.back() == ":") subscripts.pop_back();
  const std::string view = subscripts.empty() ? name : text("{}[{}]", name, join(subscripts));
  return text("{}.tile(({}), ({}))", view, join(origin), join(shape));
}

/// Whether a box that passes the end of the reduced axis reads zeros there.
bool ends_with_tensor(const Access& access, int place, const Axis& depth) {
  return (access.index[place] - depth.variable).range().low + depth.extent >= access.shape[place];
}

void open_grid(const Group& group, const Side& rows, const Side& columns, Lines& lines) {
  std::vector<std::string> names;
  std::vector<std::string> extents;
  for (const Axis& axis : group.axes) {
    if (axis.extent == 1 || axis.variable == rows.variable() || axis.variable == columns.variable())
      continue;
    names.push_back(axis.variable.name());
    extents.push_back(std::to_string(axis.extent));
  }
  for (const Side& each : {rows, columns}) {
    names.push_back("tile_" + each.variable().name());
    extents.push_back(text("pv.cdiv({}, {})", each.tiled.axis.extent, side));
  }
  lines.open(text("for {} in pv.grid({}):", join(names), join(extents)));
}

void finish(const Computation& group, const Side& rows, const Side& columns, Lines& lines) {
  if (group.steps[group.result].kind != Step::Kind::Reduced) lines.add("acc = one_term(acc)");
  const auto is_needed = [&](const Side& each) {
    return group.scatter || uses(group, group.result, each.variable());
  };
  for (const Side& each : {rows, columns}) {
    if (is_needed(each))
      lines.add(
          text("{} = {} + pv.arange({})", each.variable().name(), to_string(each.start), side));
  }
  Scope scope(group, {rows.tiled, columns.tiled}, lines, true, "acc");
  const std::string value = scope.value(group.result);
  if (group.scatter) return scope.store(value);
  lines.add(text("pv.store({}, {})", spelt_box("out", group.place, rows, columns), value));
}

}  // namespace

bool write_box_product(const Computation& group, ProductTiling tiling, Lines& lines) {
  // The result's box must have its rows first.
  const auto place = [&](const TiledAxis& each) {
    return std::ranges::find(group.axes, each.axis.variable, &Axis::variable);
  };
  if (place(tiling.rows) > place(tiling.columns)) {
    std::swap(tiling.rows, tiling.columns);
    std::swap(tiling.left, tiling.right);
  }
  const Axis& reduced = group.reduced_axes.back();
  const auto left = box_of(group, tiling.left, tiling.rows.axis, reduced);
  const auto right = box_of(group, tiling.right, reduced, tiling.columns.axis);
  if (!left || !right) return false;
  if (reduced.extent % deepest_box != 0 &&
      !ends_with_tensor(group.accesses[left->access], left->second, reduced) &&
      !ends_with_tensor(group.accesses[right->access], right->first, reduced)) {
    return false;
  }

  const Side rows = side_of(tiling.rows.axis);
  const Side columns = side_of(tiling.columns.axis);
  open_grid(group, rows, columns, lines);
  lines.add(text("acc = pv.zeros(({0}, {0}))", side));
  // The innermost loop is the one that is pipelined, so a short depth is outside the others, or no
  // loop at all.
  const bool is_lone = group.reduced_axes.size() == 1;
  const bool loops = is_lone || reduced.extent > side;
  const auto short_depth = std::max<int64_t>(16, std::bit_ceil<uint64_t>(reduced.extent));
  const Expr start = loops ? Expr::variable("first") : Expr(0);
  const TiledAxis along{reduced, loops ? side : short_depth};
  const Side depth{along, start};
  if (loops) lines.open(text("for first in range(0, {}, {}):", reduced.extent, side));
  for (const Axis& axis : std::span(group.reduced_axes).first(group.reduced_axes.size() - 1))
    lines.open(text("for {} in range({}):", axis.variable.name(), axis.extent));
  const auto factor = [&](const Box& box, const Side& first, const Side& second) {
    const Access& access = group.accesses[box.access];
    return lines.define(text("pv.load({})", spelt_box(access.name, access.index, first, second))) +
           (box.first < box.second ? "" : ".T");
  };
  const std::string x = factor(*left, rows, depth);
  lines.add(text("acc = pv.mma({}, {}, acc)", x, factor(*right, depth, columns)));
  lines.close(std::ssize(group.reduced_axes) - (loops ? 0 : 1));
  finish(group, rows, columns, lines);
  return true;
}

}  // namespace pavo::graph
