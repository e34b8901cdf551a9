#include "graph/products.h"

#include <algorithm>
#include <utility>

#include "graph/boxes.h"
#include "graph/reductions.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

/// A copy pays if each of its elements is then read so many times.
constexpr int64_t least_reuse = 32;
constexpr int64_t tile_side = 128;
constexpr int64_t enough_tiles = 128;
constexpr int64_t least_depth_of_a_part = 1024;

/// Whether tiles of the last two axes are aligned boxes of the tensor under the views.
bool has_boxes(const Graph& graph, Id x) {
  std::vector<bool> stored;
  for (Id id = 0; id < graph.size(); ++id) stored.push_back(graph[id].kind != Node::Kind::Reindex);
  const Group group = inline_group(graph, stored, x, {});
  if (graph[x].kind != Node::Kind::Reindex) return graph.shape(x).back() % box_alignment == 0;
  const auto box = box_of(group, group.result, group.axes.end()[-2], group.axes.back());
  return box && box->is_aligned;
}

/// `x`, as a view of a tensor with aligned rows.
Id with_boxes(Graph& graph, Id x, int64_t reuse) {
  const Extents shape = graph.shape(x);
  const bool is_matrix = std::min(shape.back(), shape.end()[-2]) > 1;
  if (!suits_tensor_cores(graph[x].dtype) || !is_matrix || has_boxes(graph, x)) return x;
  // A batch that repeats one matrix is copied once.
  Extents padded = shape;
  Exprs index = coordinates(shape);
  for (size_t axis = 0; axis + 2 < shape.size() && graph[x].kind == Node::Kind::Reindex; ++axis) {
    const auto has_it = [&](const Expr& each) { return contains(each, index[axis]); };
    if (std::ranges::any_of(graph[x].index, has_it)) continue;
    reuse *= std::exchange(padded[axis], 1);
    index[axis] = 0;
  }
  if (reuse < least_reuse) return x;
  padded.back() = ceil_div(shape.back(), box_alignment) * box_alignment;
  const Id copy = graph.copy(pad(graph, x, padded, Extents(shape.size(), 0), 0), padded);
  return graph.reindex(copy, shape, index);
}

}  // namespace

Id sum_of_products(Graph& graph, Id a, Id b, int axes) {
  const DType dtype = graph[a].dtype;
  return graph.reduce(Combine::Sum, graph.map(function_named("mul"), {a, b}, DType::F32), axes,
                      dtype);
}

Id matrix_product(Graph& graph, Id a, Id b) {
  Extents shape = graph.shape(a);
  const int64_t depth = std::exchange(shape.back(), graph.shape(b).back());
  const int64_t rows = shape.end()[-2];
  const int64_t columns = shape.back();
  a = with_boxes(graph, a, columns);
  b = with_boxes(graph, b, rows);

  const int64_t tiles =
      count(shape) / rows / columns * ceil_div(rows, tile_side) * ceil_div(columns, tile_side);
  const int64_t wanted = std::min(enough_tiles / tiles, depth / least_depth_of_a_part);
  const int64_t length = wanted < 2 ? depth : ceil_div(depth, wanted * deepest_box) * deepest_box;
  // [part, batch..., m, n, k]
  Extents space = shape;
  space.insert(space.begin(), ceil_div(depth, length));
  space.push_back(length);
  const Exprs all = coordinates(space);
  Exprs of_a(all.begin() + 1, all.end() - 2);
  of_a.push_back(all[0] * length + all.back());
  Exprs of_b = of_a;
  of_b.end()[-2] = of_a.back();
  of_b.back() = all.end()[-2];
  const Id left = reindex_or_fill(graph, a, space, of_a, 0);
  const Id right = reindex_or_fill(graph, b, space, of_b, 0);
  if (space[0] == 1) return reshape(graph, sum_of_products(graph, left, right, 1), shape);
  const Id terms = graph.map(function_named("mul"), {left, right}, DType::F32);
  return reduce_axes(graph, Combine::Sum, graph.reduce(Combine::Sum, terms, 1, DType::F32), {0},
                     graph[a].dtype);
}

}  // namespace pavo::graph
