// A graph's meaning, one element at a time.
#pragma once

#include <stdexcept>

#include "graph/graph.h"

namespace pavo::graph {

using Place = std::vector<int64_t>;

inline std::vector<Place> places_in(const Extents& shape) {
  std::vector<Place> places(count(shape), Place(shape.size()));
  for (size_t flat = 0; flat < places.size(); ++flat) {
    for (size_t axis = shape.size(), rest = flat; axis-- > 0; rest /= shape[axis])
      places[flat][axis] = static_cast<int64_t>(rest % shape[axis]);
  }
  return places;
}

inline Place value_at(const Exprs& exprs, const Place& place) {
  Place values;
  for (const Expr& each : exprs) {
    values.push_back(evaluate(each, [&](const Expr& variable, const auto&) {
      return place.at(std::stoi(variable.name().substr(1)));
    }));
  }
  return values;
}

/// An input's elements are small integers that depend on its shape. Only products are mapped.
inline double element(const Graph& graph, Id id, const Place& place) {
  const Node& node = graph[id];
  const Place index = value_at(node.index, place);
  int64_t flat = 0;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    if (place[axis] < 0 || place[axis] >= node.shape[axis]) throw std::out_of_range("a place");
    flat = flat * node.shape[axis] + place[axis];
  }
  using enum Node::Kind;
  switch (node.kind) {
    case Input: return static_cast<double>((flat * flat + 3 * flat + count(node.shape)) % 23 - 11);
    case Constant: return node.constant;
    case Reindex: return element(graph, node.operands[0], index);
    case Choice: return element(graph, node.operands[index[0] != 0 ? 0 : 1], place);
    case Copy: return element(graph, node.operands[0], place);
    case Map: {
      double product = 1;
      for (const Id operand : node.operands) product *= element(graph, operand, place);
      return product;
    }
    case Reduce: {
      const Place kept = index.empty() ? place : index;
      const Extents all = graph.shape(node.operands[0]);
      double sum = 0;
      for (const Place& term : places_in({all.begin() + std::ssize(kept), all.end()}))
        sum += element(graph, node.operands[0], joined(kept, term));
      return sum;
    }
    default: throw std::logic_error("a node that no test needs");
  }
}

}  // namespace pavo::graph
