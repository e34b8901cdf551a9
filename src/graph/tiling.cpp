#include "graph/tiling.h"

#include <algorithm>
#include <bit>

#include "graph/boxes.h"

namespace pavo::graph {
namespace {

constexpr size_t most_axes = 3;
/// A shorter reduced axis is a loop, so that no thread needs another's terms.
constexpr int64_t least_tiled_reduction = 16;
/// Along an axis of this stride no two lanes share a sector, so a window's own axis serves better.
constexpr int64_t least_leap = 8;
/// For the innermost axis, when a second one also has to be long.
constexpr int64_t shared_width = 64;
/// With fewer rows or columns than this, most of a product's tile would be padding.
constexpr int64_t least_product_side = 4;
constexpr int64_t long_product_side = 16;

int64_t covering(int64_t extent) { return std::bit_ceil(static_cast<uint64_t>(extent)); }

/// Whether the index moves far, on average, at each of the first steps along the axis.
bool leaps(const Expr& index, const Axis& axis) {
  const int64_t steps = std::min(axis.extent - 1, least_leap);
  const auto at = [&](int64_t step) {
    return rewrite(index, [&](const Expr& each) {
      return each.kind() != Expr::Kind::Variable ? each : Expr(each == axis.variable ? step : 0);
    });
  };
  const Expr distance = at(steps) - at(0);
  return distance.is_constant() && std::abs(distance.value()) >= least_leap * steps;
}

/// The longest axis along which the largest input is contiguous.
std::optional<Axis> contiguous_axis(const Graph& graph, const Group& group) {
  const auto largest = std::ranges::max_element(
      group.accesses, {}, [&](const Access& each) { return count(graph.shape(each.tensor)); });
  if (largest == group.accesses.end()) return {};
  for (auto index = largest->index.rbegin(); index != largest->index.rend(); ++index) {
    std::optional<Axis> best;
    for (const auto* axes : {&group.axes, &group.reduced_axes}) {
      for (const Axis& axis : *axes) {
        if (axis.extent > (best ? best->extent : 1) && contains(*index, axis.variable) &&
            !leaps(*index, axis))
          best = axis;
      }
    }
    if (best) return best;
  }
  return {};
}

/// The dtype of a step that is a load, padded or not.
std::optional<DType> loaded_dtype(const Group& group, int number) {
  const Step& step = group.steps[number];
  if (step.kind == Step::Kind::Load) return step.dtype;
  if (step.kind != Step::Kind::Choice) return {};
  const Step& fill = group.steps[step.operands[1]];
  if (fill.kind != Step::Kind::Constant || fill.constant != 0) return {};
  return loaded_dtype(group, step.operands[0]);
}

/// An axis that one factor depends on and the other does not: the last that is long enough, since
/// it is likely contiguous, or else the longest.
Axis own_axis(const Group& group, int factor, int other) {
  Axis best;
  for (const Axis& axis : group.axes) {
    if (axis.extent > 1 && axis.extent >= std::min(best.extent, long_product_side) &&
        uses(group, factor, axis.variable) && !uses(group, other, axis.variable))
      best = axis;
  }
  return best;
}

}  // namespace

Frame tile_elementwise(const Graph& graph, const Group& group) {
  const auto is_reduced = [&](const Axis& axis) {
    return std::ranges::count(group.reduced_axes, axis.variable, &Axis::variable) > 0;
  };
  // Innermost first.
  std::vector<Axis> wanted;
  const std::optional<Axis> contiguous = contiguous_axis(graph, group);
  const bool is_scan = group.reduction && graph[*group.reduction].kind == Node::Kind::Scan;
  if (contiguous && (!is_reduced(*contiguous) || contiguous->extent >= least_leap))
    wanted.push_back(*contiguous);
  bool shares = false;
  if (group.reduction && (wanted.empty() || !is_reduced(wanted[0]))) {
    const Axis longest = std::ranges::max(group.reduced_axes, {}, &Axis::extent);
    shares = is_scan || longest.extent >= least_tiled_reduction;
    if (shares) wanted.push_back(longest);
  }
  if (!group.reduction && contiguous)
    shares = group.axes.back().extent > 1 && contiguous->variable != group.axes.back().variable;
  wanted.insert(wanted.end(), group.axes.rbegin(), group.axes.rend());

  Frame frame;
  // A transposition needs whole cache lines on both of its sides.
  int64_t room = shares && !group.reduction ? shared_width * shared_width : elements_of_a_tile;
  for (const Axis& axis : wanted) {
    const auto is_same = [&](const TiledAxis& each) { return each.axis.variable == axis.variable; };
    const int64_t most = frame.empty() && shares ? shared_width : room;
    const int64_t tile = std::min(covering(axis.extent), most);
    if (tile == 1 || frame.size() == most_axes || std::ranges::any_of(frame, is_same)) continue;
    frame.insert(frame.begin(), {axis, tile});
    room /= tile;
  }
  return frame;
}

std::optional<ProductTiling> tile_product(const Graph& graph, const Group& group) {
  if (!group.reduction) return {};
  const Node& reduction = graph[*group.reduction];
  const Step& term = group.steps[group.term];
  if (reduction.kind != Node::Kind::Reduce || reduction.combine != Combine::Sum ||
      term.kind != Step::Kind::Map || term.function->name != "mul")
    return {};
  const int left = term.operands[0];
  const int right = term.operands[1];
  const std::optional<DType> dtype = loaded_dtype(group, left);
  if (!dtype || !suits_tensor_cores(*dtype) || dtype != loaded_dtype(group, right)) return {};

  const Axis rows = own_axis(group, left, right);
  const Axis columns = own_axis(group, right, left);
  const Axis depth = std::ranges::max(group.reduced_axes, {}, &Axis::extent);
  if (std::min(rows.extent, columns.extent) < least_product_side ||
      !uses(group, left, depth.variable) || !uses(group, right, depth.variable))
    return {};
  const auto tiled = [](const Axis& axis, int64_t least, int64_t most) {
    return TiledAxis{axis, std::clamp(covering(axis.extent), least, most)};
  };
  return ProductTiling{left, right, tiled(rows, 32, 64), tiled(columns, 32, 64),
                       tiled(depth, 16, 32)};
}

}  // namespace pavo::graph
