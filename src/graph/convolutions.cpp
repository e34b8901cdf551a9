#include "graph/convolutions.h"

#include <algorithm>

#include "graph/packed_convolution.h"
#include "graph/products.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

bool is_pointwise(const Window& window) {
  return count(window.size) == 1 && count(window.stride) == 1 &&
         std::ranges::max(window.padding) == 0;
}

Id pointwise(Graph& graph, Id x, Id weight, const Extents& shape) {
  const int64_t inputs = graph.shape(x)[1];
  const Id matrix =
      broadcast(graph, reshape(graph, weight, {shape[1], inputs}), {shape[0], shape[1], inputs});
  const Id columns = reshape(graph, x, {shape[0], inputs, count(shape) / shape[0] / shape[1]});
  return reshape(graph, matrix_product(graph, matrix, columns), shape);
}

}  // namespace

Id convolution(Graph& graph, Id x, Id weight, const Extents& shape, const Window& window,
               int64_t groups) {
  if (is_pointwise(window) && groups == 1) return pointwise(graph, x, weight, shape);
  if (const auto packed = packed_convolution(graph, {x, weight, shape, window, groups}))
    return *packed;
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
  if (const auto packed = packed_convolution(graph, {x, weight, shape, window, groups, true}))
    return *packed;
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

}  // namespace pavo::graph
