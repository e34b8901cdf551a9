#include "graph/reductions.h"

#include <algorithm>

#include "graph/merge_axes.h"
#include "graph/tiling.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

constexpr int64_t least_trips_of_a_part = 4;

/// Into how many parts a reduction must be cut to have enough blocks.
int64_t parts_to_fill(const Graph& graph, Id reduction) {
  std::vector<bool> stored;
  for (Id id = 0; id < graph.size(); ++id) {
    using enum Node::Kind;
    const Node::Kind kind = graph[id].kind;
    stored.push_back(kind == Input || kind == Reduce || kind == Scan || kind == Copy);
  }
  const Group group = merge_axes(inline_group(graph, stored, reduction, reduction));
  const Frame frame = tile_elementwise(graph, group);
  return std::min(2 * enough_blocks / count_tiles(frame, group.axes),
                  count_tiles(frame, group.reduced_axes) / least_trips_of_a_part);
}

Id combine_windows(Graph& graph, Combine combine, Id windows, int axes) {
  return graph.reduce(combine, windows, axes,
                      combine == Combine::Sum ? DType::F32 : graph[windows].dtype);
}

/// Cuts the terms of `x`, whose reduced axes start at `axis`, into about `parts` equal parts.
/// Returns the first stage's results.
Id reduce_parts(Graph& graph, Combine combine, Id x, int axis, int64_t parts) {
  Extents shape = graph.shape(x);
  const int kept = axis;
  // Whole axes become parts while they are short.
  for (; axis + 1 < std::ssize(shape) && shape[axis] <= parts; ++axis) parts /= shape[axis];
  const int64_t length = ceil_div(shape[axis], parts);
  shape[axis] = ceil_div(shape[axis], length);
  shape.insert(shape.begin() + axis + 1, length);
  Exprs index = coordinates(shape);
  index[axis] = index[axis] * length + index[axis + 1];
  index.erase(index.begin() + axis + 1);
  const Id terms = reindex_or_fill(graph, x, shape, index, identity_of(combine));
  const Id results = graph.reduce(combine, terms, std::ssize(shape) - axis - 1, DType::F32);
  Extents flat(shape.begin(), shape.begin() + kept);
  flat.push_back(count(graph.shape(results)) / count(flat));
  return reshape(graph, results, flat);
}

Expr adaptive_start(const Expr& window, int64_t from, int64_t to) { return window * from / to; }
Expr adaptive_end(const Expr& window, int64_t from, int64_t to) {
  return ceil_div((window + 1) * from, Expr(to));
}

}  // namespace

Id reduce_axes(Graph& graph, Combine combine, Id x, const std::vector<int>& axes, DType dtype) {
  const Extents shape = graph.shape(x);
  std::vector<int> order;
  for (int axis = 0; axis < std::ssize(shape); ++axis) order.push_back(axis);
  std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::count(axes, axis); });
  x = permute(graph, x, order);
  const Id whole = graph.reduce(combine, x, std::ssize(axes), dtype);
  const int64_t parts = graph[whole].kind == Node::Kind::Reduce ? parts_to_fill(graph, whole) : 1;
  if (parts < 4 || !is_float(dtype)) return whole;
  const Id results = reduce_parts(graph, combine, x, std::ssize(shape) - std::ssize(axes), parts);
  return graph.reduce(combine, results, 1, dtype);
}

Id pool(Graph& graph, Combine combine, Id x, const Extents& shape, const Window& window) {
  const int rank = std::ssize(window.size);
  const Extents space = joined(shape, window.size);
  const Exprs all = coordinates(space);
  Exprs index(all.begin(), all.end() - rank);
  for (int axis = 0; axis < rank; ++axis) {
    Expr& position = index.end()[axis - rank];
    position = position * window.stride[axis] + all.end()[axis - rank] * window.dilation[axis] -
               window.padding[axis];
  }
  const Id windows = reindex_or_fill(graph, x, space, index, identity_of(combine));
  return combine_windows(graph, combine, windows, rank);
}

Id adaptive_pool(Graph& graph, Combine combine, Id x, const Extents& shape, int axes) {
  const Extents from = graph.shape(x);
  const int first = std::ssize(shape) - axes;
  Extents space = shape;
  for (int axis = first; axis < std::ssize(shape); ++axis)
    space.push_back(ceil_div(from[axis], shape[axis]) + (from[axis] % shape[axis] != 0 ? 1 : 0));
  const Exprs all = coordinates(space);
  Exprs index(all.begin(), all.end() - axes);
  Expr inside = Expr::truth(true);
  for (int axis = first; axis < std::ssize(shape); ++axis) {
    index[axis] = adaptive_start(all[axis], from[axis], shape[axis]) + all[axis + axes];
    inside = inside && index[axis] < adaptive_end(all[axis], from[axis], shape[axis]);
  }
  const Id windows = reindex_or_fill(graph, x, space, index, identity_of(combine), inside);
  return combine_windows(graph, combine, windows, axes);
}

Id window_counts(Graph& graph, const Extents& from, const Extents& to, const Window& window,
                 const Extents& margin) {
  const Exprs all = coordinates(to);
  Expr total = 1;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    const Expr start = all[axis] * window.stride[axis] - window.padding[axis];
    total = total *
            (min(start + window.size[axis], from[axis] + margin[axis]) - max(start, -margin[axis]));
  }
  return graph.index(total, to);
}

Id adaptive_counts(Graph& graph, const Extents& from, const Extents& to) {
  const Exprs all = coordinates(to);
  Expr total = 1;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    total = total * (adaptive_end(all[axis], from[axis], to[axis]) -
                     adaptive_start(all[axis], from[axis], to[axis]));
  }
  return graph.index(total, to);
}

}  // namespace pavo::graph
