#include "graph/views.h"

#include "base/text.h"

namespace pavo::graph {
namespace {

Expr looked_up(Exprs index, int64_t extent) {
  return Expr::apply(text("#lookup/{}", extent), std::move(index), {0, extent - 1});
}

}  // namespace

Id broadcast(Graph& graph, Id x, const Extents& shape) {
  const Extents own = graph.shape(x);
  if (own.size() > shape.size()) throw std::invalid_argument("a broadcast cannot drop axes");
  const Exprs all = coordinates(shape);
  Exprs index;
  for (size_t axis = shape.size() - own.size(); const int64_t extent : own) {
    if (extent != 1 && extent != shape[axis])
      throw std::invalid_argument("shapes do not broadcast");
    index.push_back(extent == 1 ? Expr(0) : all[axis]);
    ++axis;
  }
  return graph.reindex(x, shape, index);
}

Id reshape(Graph& graph, Id x, const Extents& shape) {
  if (count(shape) != count(graph.shape(x)))
    throw std::invalid_argument("a reshape must keep the number of elements");
  return graph.reindex(x, shape, reshaped_index(coordinates(shape), shape, graph.shape(x)));
}

Id permute(Graph& graph, Id x, const std::vector<int>& order) {
  Extents shape;
  for (const int axis : order) shape.push_back(graph.shape(x).at(axis));
  const Exprs own = coordinates(shape);
  Exprs index(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) index.at(order[axis]) = own[axis];
  return graph.reindex(x, shape, index);
}

Id slice(Graph& graph, Id x, int axis, int64_t first, int64_t step, int64_t length) {
  Extents shape = graph.shape(x);
  shape.at(axis) = length;
  Exprs index = coordinates(shape);
  index[axis] = first + step * index[axis];
  return graph.reindex(x, shape, index);
}

Id reindex_or_fill(Graph& graph, Id x, const Extents& shape, const Exprs& index, double fill,
                   const Expr& condition) {
  Expr inside = condition;
  for (size_t axis = 0; axis < index.size(); ++axis)
    inside = inside && between(0, index[axis], graph.shape(x).at(axis));
  const Id outside = graph.constant(fill, shape, graph[x].dtype);
  return graph.choice(inside, graph.reindex(x, shape, index), outside);
}

Id pad(Graph& graph, Id x, const Extents& shape, const Extents& before, double fill) {
  Exprs index = coordinates(shape);
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] - before.at(axis);
  return reindex_or_fill(graph, x, shape, index, fill);
}

Id concatenate(Graph& graph, const std::vector<Id>& parts, int axis) {
  int64_t end = 0;
  for (const Id part : parts) end += graph.shape(part).at(axis);
  const int64_t total = end;
  Id rest = parts.at(0);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const int64_t first = end - graph.shape(*part)[axis];
    const Id shifted = slice(graph, *part, axis, -first, 1, total);
    rest = graph.choice(coordinates(graph.shape(shifted))[axis] < end, shifted, rest);
    end = first;
  }
  return rest;
}

Id triangle(Graph& graph, Id x, int64_t diagonal, bool upper, double fill) {
  const Extents shape = graph.shape(x);
  const Exprs index = coordinates(shape);
  const Expr offset = index.at(index.size() - 1) - index.at(index.size() - 2);
  return reindex_or_fill(graph, x, shape, index, fill,
                         upper ? offset >= diagonal : offset <= diagonal);
}

Id gather(Graph& graph, Id x, int axis, Id indices) {
  const Extents shape = graph.shape(indices);
  Exprs index = coordinates(shape);
  index.at(axis) = looked_up(coordinates(shape), graph.shape(x).at(axis));
  return graph.reindex(x, shape, index, indices);
}

Id take(Graph& graph, Id x, int axis, Id indices) {
  const Extents inserted = graph.shape(indices);
  Extents shape = graph.shape(x);
  const int64_t extent = shape.at(axis);
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  Exprs index = coordinates(shape);
  const auto first = index.begin() + axis;
  const auto last = first + std::ssize(inserted);
  const Expr taken = looked_up({first, last}, extent);
  index.insert(index.erase(first, last), taken);
  return graph.reindex(x, shape, index, indices);
}

}  // namespace pavo::graph
