#include "graph/tiling.h"

#include <algorithm>
#include <bit>

#include "graph/boxes.h"

namespace pavo::graph {
namespace {

constexpr size_t most_axes = 3;
constexpr int64_t lanes = 32;
constexpr int64_t threads = 128;
constexpr int64_t processors = 132;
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
std::optional<Axis> contiguous_axis(const Group& group) {
  const auto largest = std::ranges::max_element(
      group.accesses, {}, [](const Access& each) { return count(each.shape); });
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

/// The longest tile that is not much more padding than a shorter one would be.
int64_t snug_tile(int64_t extent, int64_t most) {
  const auto padded = [&](int64_t tile) { return ceil_div(extent, tile) * tile; };
  int64_t best = std::min(covering(extent), most);
  for (int64_t tile = best / 2; tile >= lanes; tile /= 2) {
    if (padded(tile) + extent / 8 < padded(best)) best = tile;
  }
  return best;
}

struct Wish {
  /// The axes to tile first, innermost first.
  std::vector<Axis> axes;
  int64_t width = elements_of_a_tile;  ///< The most along the innermost.
  int64_t room = elements_of_a_tile;
};

Wish wish_of_map(const Group& group, const std::optional<Axis>& contiguous) {
  if (!contiguous) return {};
  Wish wish{{*contiguous}};
  const Axis& last = group.axes.back();
  const int64_t elements = count(extents_of(group.axes));
  const auto repeats_in_rows = [&](const Access& each) {
    return 4 * count(each.shape) <= elements && contains(each.index.back(), last.variable);
  };
  if (last.extent > 1 && contiguous->variable != last.variable) {
    // A transposition. With a thread for each element of a row that it reads, which row that is
    // is a constant for each register.
    const int64_t depth = std::min(covering(last.extent), shared_width);
    wish.width = std::max(threads, 2 * elements_of_a_tile / depth);
    wish.room = wish.width * depth;
  } else if (std::ranges::any_of(group.accesses, repeats_in_rows)) {
    wish.width = elements_of_a_tile / 2;
    wish.room = elements_of_a_tile * 2;
  }
  wish.room = std::clamp(covering(elements / processors), 2 * threads, wish.room);
  return wish;
}

Wish wish_of_reduction(const Group& group, const std::optional<Axis>& contiguous, bool is_scan) {
  Wish wish;
  if (contiguous) {
    const bool is_summed = is_reduced(group, *contiguous);
    if (!is_summed || contiguous->extent >= least_leap) wish.axes = {*contiguous};
    if (is_summed && !wish.axes.empty()) return wish;
  }
  const Axis longest = std::ranges::max(group.reduced_axes, {}, &Axis::extent);
  const bool has_enough_results =
      !wish.axes.empty() && count(extents_of(group.axes)) >= enough_blocks * elements_of_a_tile;
  if (is_scan || (longest.extent >= least_tiled_reduction && !has_enough_results)) {
    if (!wish.axes.empty())
      wish.width = std::max(shared_width, wish.room / covering(longest.extent));
    wish.axes.push_back(longest);
  }
  return wish;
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

const TiledAxis* find(const Frame& frame, const Axis& axis) {
  const auto found = std::ranges::find_if(
      frame, [&](const TiledAxis& each) { return each.axis.variable == axis.variable; });
  return found == frame.end() ? nullptr : &*found;
}

Frame tile_elementwise(const Graph& graph, const Group& group) {
  const std::optional<Axis> contiguous = contiguous_axis(group);
  const bool is_scan = group.reduction && graph[*group.reduction].kind == Node::Kind::Scan;
  Wish wish = group.reduction ? wish_of_reduction(group, contiguous, is_scan)
                              : wish_of_map(group, contiguous);
  wish.axes.insert(wish.axes.end(), group.axes.rbegin(), group.axes.rend());
  Frame frame;
  for (const Axis& axis : wish.axes) {
    const int64_t most = std::min(wish.room, frame.empty() ? wish.width : wish.room);
    const int64_t tile = is_reduced(group, axis) ? std::min(covering(axis.extent), most)
                                                 : snug_tile(axis.extent, most);
    if (tile == 1 || frame.size() == most_axes || find(frame, axis) != nullptr) continue;
    frame.insert(frame.begin(), {axis, tile});
    wish.room /= tile;
  }
  return frame;
}

int64_t count_tiles(const Frame& frame, const std::vector<Axis>& axes) {
  int64_t tiles = 1;
  for (const Axis& axis : axes) {
    const TiledAxis* tiled = find(frame, axis);
    tiles *= ceil_div(axis.extent, tiled == nullptr ? 1 : tiled->tile);
  }
  return tiles;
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
  const Step* left_load = padded_load(group, left);
  const Step* right_load = padded_load(group, right);
  if (left_load == nullptr || right_load == nullptr || !is_float(left_load->dtype) ||
      left_load->dtype != right_load->dtype)
    return {};

  const Axis rows = own_axis(group, left, right);
  const Axis columns = own_axis(group, right, left);
  const Axis depth = std::ranges::max(group.reduced_axes, {}, &Axis::extent);
  if (std::min(rows.extent, columns.extent) < least_product_side ||
      !uses(group, left, depth.variable) || !uses(group, right, depth.variable))
    return {};
  const auto tiled = [](const Axis& axis, int64_t least, int64_t most) {
    return TiledAxis{axis, std::clamp(covering(axis.extent), least, most)};
  };
  if (!suits_tensor_cores(left_load->dtype)) {
    return ProductTiling{
        left, right, tiled(rows, 32, 64), tiled(columns, 64, 128), tiled(depth, 2, 16), false};
  }
  return ProductTiling{left, right, tiled(rows, 32, 64), tiled(columns, 32, 64),
                       tiled(depth, 16, 32)};
}

}  // namespace pavo::graph
