#include "graph/graph.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

constexpr auto functions = std::to_array<Function>({
    {"add", "{0} + {1}", 2, true},
    {"sub", "{0} - {1}", 2, true},
    {"mul", "{0} * {1}", 2, true},
    {"div", "{0} / {1}", 2, true},
    {"power", "{0} ** {1}", 2, true},
    {"neg", "-{0}", 1, true},
    {"eq", "{0} == {1}", 2, true},
    {"ne", "{0} != {1}", 2, true},
    {"lt", "{0} < {1}", 2, true},
    {"le", "{0} <= {1}", 2, true},
    {"gt", "{0} > {1}", 2, true},
    {"ge", "{0} >= {1}", 2, true},
    {"and", "{0} & {1}", 2, true},
    {"or", "{0} | {1}", 2, true},
    {"not", "~{0}", 1, true},
    {"to_float", "{0}.to(pv.f32)", 1, true},
    {"to_integer", "{0}.to(pv.i64)", 1, true},
    {"same", "{0}"},
    {"uniform", "uniform_hash({0}, {1})", 2},
    {"maximum", "pv.maximum({0}, {1})", 2},
    {"minimum", "pv.minimum({0}, {1})", 2},
    {"where", "pv.where({0}, {1}, {2})", 3},
    {"abs", "pv.abs({0})"},
    {"exp", "pv.exp({0})"},
    {"exp2", "pv.exp2({0})"},
    {"log", "pv.log({0})"},
    {"log2", "pv.log2({0})"},
    {"sqrt", "pv.sqrt({0})"},
    {"rsqrt", "pv.rsqrt({0})"},
    {"sin", "pv.sin({0})"},
    {"cos", "pv.cos({0})"},
    {"tanh", "pv.tanh({0})"},
    {"erf", "pv.erf({0})"},
    {"sigmoid", "pv.sigmoid({0})"},
    {"floor", "pv.floor({0})"},
    {"ceil", "pv.ceil({0})"},
});

}  // namespace

int64_t count(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Exprs coordinates(const Extents& shape) {
  Exprs result;
  for (const int64_t extent : shape) {
    const std::string name = text("#{}/{}", result.size(), extent);
    result.push_back(extent == 1 ? Expr(0) : Expr::variable(name, {0, extent - 1}));
  }
  return result;
}

Exprs reshaped_index(const Exprs& index, const Extents& from, const Extents& to) {
  // The shortest runs of axes with equally many elements are flattened each by itself.
  Exprs result(to.size());
  for (size_t source = 0, target = 0; source < from.size();) {
    Expr flat = index[source];
    int64_t flattened = from[source++];
    const size_t first = target;
    for (int64_t covered = 1; covered != flattened;) {
      if (covered < flattened) {
        covered *= to.at(target++);
      } else {
        flat = flat * from.at(source) + index[source];
        flattened *= from[source++];
      }
    }
    for (size_t axis = first; axis < target; ++axis) {
      flattened /= to[axis];
      result[axis] = flat / flattened % to[axis];
    }
  }
  return result;
}

const Function& function_named(std::string_view name) {
  const auto* found = std::ranges::find(functions, name, &Function::name);
  if (found == functions.end()) throw std::invalid_argument(text("no function is `{}`", name));
  return *found;
}

double identity_of(Combine combine) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (combine == Combine::Sum) return 0;
  return combine == Combine::Max ? -infinity : infinity;
}

Id Graph::add(Node node) {
  if (count(node.shape) < 1) throw std::invalid_argument("a tensor has no elements");
  nodes_.push_back(std::move(node));
  return size() - 1;
}

Id Graph::input(Extents shape, DType dtype) {
  return add({.shape = std::move(shape), .dtype = dtype});
}

Id Graph::constant(double value, Extents shape, DType dtype) {
  return add(
      {.kind = Node::Kind::Constant, .shape = std::move(shape), .dtype = dtype, .constant = value});
}

Id Graph::index(Expr value, Extents shape) {
  return add({Node::Kind::Index, std::move(shape), DType::I64, {}, {std::move(value)}});
}

Id Graph::map(const Function& function, std::vector<Id> operands, DType dtype) {
  if (std::ssize(operands) != function.arity)
    throw std::invalid_argument(text("`{}` takes {} operands", function.name, function.arity));
  Extents common;
  for (const Id operand : operands) {
    const Extents own = shape(operand);
    if (own.size() > common.size()) common.insert(common.begin(), own.size() - common.size(), 1);
    const auto aligned = common.end() - std::ssize(own);
    std::transform(own.begin(), own.end(), aligned, aligned, std::ranges::max);
  }
  for (Id& operand : operands) operand = broadcast(*this, operand, common);
  return add({.kind = Node::Kind::Map,
              .shape = common,
              .dtype = dtype,
              .operands = std::move(operands),
              .function = &function});
}

Id Graph::reindex(Id x, Extents shape, Exprs index, std::optional<Id> indices) {
  const Node& source = (*this)[x];
  if (shape == source.shape && index == coordinates(shape)) return x;
  if (source.kind == Node::Kind::Constant) return constant(source.constant, shape, source.dtype);
  std::vector<Id> operands = {x};
  if (indices) operands.push_back(*indices);
  return add({Node::Kind::Reindex, std::move(shape), source.dtype, operands, std::move(index)});
}

Id Graph::choice(Expr condition, Id then, Id otherwise) {
  if (condition.is_constant()) return condition.is_true() ? then : otherwise;
  return add({Node::Kind::Choice,
              shape(then),
              (*this)[then].dtype,
              {then, otherwise},
              {std::move(condition)}});
}

Id Graph::reduce(Combine combine, Id x, int axes, DType dtype) {
  Extents kept = shape(x);
  kept.resize(kept.size() - axes);
  if (count(kept) == count(shape(x)))
    return map(function_named("same"), {reshape(*this, x, kept)}, dtype);
  return add({.kind = Node::Kind::Reduce,
              .shape = kept,
              .dtype = dtype,
              .operands = {x},
              .combine = combine});
}

Id Graph::scatter(Id reduction, Extents shape, Exprs index, Exprs places) {
  Node node = (*this)[reduction];
  node.shape = std::move(shape);
  node.index = std::move(index);
  node.places = std::move(places);
  return add(std::move(node));
}

Id Graph::copy(Id x, Extents shape) {
  return add({Node::Kind::Copy, std::move(shape), (*this)[x].dtype, {x}});
}

Id Graph::scan(Id x, int axis, DType dtype) {
  if (shape(x).at(axis) == 1) return map(function_named("same"), {x}, dtype);
  return add(
      {.kind = Node::Kind::Scan, .shape = shape(x), .dtype = dtype, .operands = {x}, .axis = axis});
}

}  // namespace pavo::graph
