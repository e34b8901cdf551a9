#include "graph/reductions.h"

#include <algorithm>

#include "graph/views.h"

namespace pavo::graph {
namespace {

constexpr int64_t enough_results = 1024;
constexpr int64_t least_terms_of_a_part = 8192;

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Id sum_of_products(Graph& graph, Id a, Id b, int axes) {
  const DType dtype = graph[a].dtype;
  return graph.reduce(Combine::Sum, graph.map(function_named("mul"), {a, b}, DType::F32), axes,
                      dtype);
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
  int64_t terms = 1;
  for (const int axis : axes) terms *= shape.at(axis);
  const int64_t parts =
      std::min(enough_results / (count(shape) / terms), terms / least_terms_of_a_part);
  if (parts < 4 || !is_float(dtype)) return graph.reduce(combine, x, std::ssize(axes), dtype);
  const Id results = reduce_parts(graph, combine, x, std::ssize(shape) - std::ssize(axes), parts);
  return graph.reduce(combine, results, 1, dtype);
}

Id matrix_product(Graph& graph, Id a, Id b) {
  Extents shape = graph.shape(a);
  shape.insert(shape.end() - 1, graph.shape(b).back());
  const Exprs all = coordinates(shape);
  const Exprs batch(all.begin(), all.end() - 3);
  const Expr& m = all.end()[-3];
  const Expr& n = all.end()[-2];
  const Expr& k = all.back();
  const Id left = graph.reindex(a, shape, joined(batch, {m, k}));
  return sum_of_products(graph, left, graph.reindex(b, shape, joined(batch, {k, n})), 1);
}

Id convolution(Graph& graph, Id x, Id weight, const Extents& shape, const Window& window,
               int64_t groups) {
  const int rank = std::ssize(window.size);
  const int64_t inputs = graph.shape(x)[1] / groups;
  const int64_t outputs = shape[1] / groups;
  // [image, group, output channel, positions..., taps..., input channel]
  Extents space = joined({shape[0], groups, outputs}, Extents(shape.begin() + 2, shape.end()));
  space = joined(joined(space, window.size), {inputs});
  const Exprs all = coordinates(space);
  Exprs of_x = {all[0], all[1] * inputs + all.back()};
  Exprs of_weight = {all[1] * outputs + all[2], all.back()};
  for (int axis = 0; axis < rank; ++axis) {
    const Expr& tap = all[3 + rank + axis];
    of_x.push_back(all[3 + axis] * window.stride[axis] + tap * window.dilation[axis] -
                   window.padding[axis]);
    of_weight.push_back(tap);
  }
  const Id patches = reindex_or_fill(graph, x, space, of_x, 0);
  const Id sums =
      sum_of_products(graph, graph.reindex(weight, space, of_weight), patches, rank + 1);
  return reshape(graph, sums, shape);
}

Id transposed_convolution(Graph& graph, Id x, Id weight, const Extents& shape, const Window& window,
                          int64_t groups) {
  const int rank = std::ssize(window.size);
  const int64_t inputs = graph.shape(x)[1] / groups;
  const int64_t outputs = shape[1] / groups;
  // Without dilation, the positions of one phase of the stride use only every stride-th tap.
  // [image, group, output channel, (position, phase)..., taps..., input channel]
  Extents space = {shape[0], groups, outputs};
  Extents padded = {shape[0], shape[1]};
  Extents taps;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t phases = window.dilation[axis] == 1 ? window.stride[axis] : 1;
    const int64_t positions = ceil_div(shape[2 + axis], phases);
    space = joined(space, {positions, phases});
    padded.push_back(positions * phases);
    taps.push_back(ceil_div(window.size[axis], phases));
  }
  space = joined(joined(space, taps), {inputs});
  const Exprs all = coordinates(space);
  Exprs of_x = {all[0], all[1] * inputs + all.back()};
  Exprs of_weight = {of_x[1], all[2]};
  Expr meets = Expr::truth(true);
  for (int axis = 0; axis < rank; ++axis) {
    const Expr& position = all[3 + 2 * axis];
    const Expr& tap = all[3 + 2 * rank + axis];
    const int64_t stride = window.stride[axis];
    if (window.dilation[axis] == 1) {
      const Expr shifted = all[4 + 2 * axis] + window.padding[axis];
      of_x.push_back(position + shifted / stride - tap);
      of_weight.push_back(shifted % stride + tap * stride);
    } else {
      const Expr reach = position + window.padding[axis] - tap * window.dilation[axis];
      of_x.push_back(reach / stride);
      of_weight.push_back(tap);
      meets = meets && equal(reach % stride, 0);
    }
  }
  const Id patches = reindex_or_fill(graph, x, space, of_x, 0, meets);
  const Id weights = reindex_or_fill(graph, weight, space, of_weight, 0);
  const Id sums = reshape(graph, sum_of_products(graph, weights, patches, rank + 1), padded);
  return graph.reindex(sums, shape, coordinates(shape));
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
