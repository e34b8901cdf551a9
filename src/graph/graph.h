// A model as whole-tensor operations of fixed shapes, before it is cut into kernels.
//
// There are few kinds of node. Every view, window and broadcast is a `Reindex`, so a convolution is
// a sum over the product of two reindexed tensors, and so is a matrix product. Whether such a sum
// uses the tensor cores is decided from its indices, when its kernel is written.
#pragma once

#include <string>
#include <vector>

#include "algebra/expr.h"
#include "base/dtype.h"

namespace pavo::graph {

using Extents = std::vector<int64_t>;
/// A node's position in its graph. Operands come before their users.
using Id = int;

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int64_t count(const Extents& shape);
/// The variables that stand for an element of a tensor. An axis of extent 1 has the constant 0.
Exprs coordinates(const Extents& shape);
/// The element of a tensor of shape `to` that lies where `index` does in one of shape `from`.
Exprs reshaped_index(const Exprs& index, const Extents& from, const Extents& to);

/// An elementwise function.
struct Function {
  std::string_view name;
  /// In the kernel language, with `{0}` for the first operand.
  std::string_view spelling;
  int arity = 1;
  /// Whether it and its operands need brackets.
  bool is_operator = false;
};
/// Throws std::invalid_argument if there is none.
const Function& function_named(std::string_view name);

enum class Combine : uint8_t { Sum, Max, Min };
double identity_of(Combine combine);

struct Node {
  enum class Kind : uint8_t {
    Input,
    Constant,
    Index,    ///< The value of `index[0]`.
    Map,      ///< `function` of operands that have this node's shape.
    Reindex,  ///< The first operand at `index`, in which an application reads the second.
    Choice,   ///< The first operand where `index[0]` holds, and elsewhere the second.
    Reduce,   ///< Over the operand's trailing axes. With an `index`, only those results of it.
    Scan,     ///< The running sum along `axis`.
    Copy,     ///< The operand's elements in their order, which are always in memory.
  };

  Kind kind = Kind::Input;
  Extents shape;
  DType dtype = DType::F32;
  std::vector<Id> operands;
  /// Over `coordinates(shape)`.
  Exprs index;
  double constant = 0;
  const Function* function = nullptr;
  Combine combine = Combine::Sum;
  int axis = 0;
  /// For a `Reduce` with an `index`: the element that each result is, if that is within `shape`.
  Exprs places;
};

class Graph {
 public:
  Id input(Extents shape, DType dtype);
  Id constant(double value, Extents shape, DType dtype);
  Id index(Expr value, Extents shape);
  /// The operands broadcast. Floats are computed in f32, and `dtype` matters only in memory.
  Id map(const Function& function, std::vector<Id> operands, DType dtype);
  Id reindex(Id x, Extents shape, Exprs index, std::optional<Id> indices = {});
  Id choice(Expr condition, Id then, Id otherwise);
  /// Over the last `axes` axes.
  Id reduce(Combine combine, Id x, int axes, DType dtype);
  /// Some results of a `Reduce`, each at most once. `places` is over its coordinates, and is the
  /// inverse of `index`. Unlike a view, it is computed by the kernel that reduces.
  Id scatter(Id reduction, Extents shape, Exprs index, Exprs places);
  Id scan(Id x, int axis, DType dtype);
  /// `shape` has as many elements as `x`.
  Id copy(Id x, Extents shape);

  const Node& operator[](Id id) const { return nodes_.at(id); }
  /// A copy, since adding a node moves the others.
  Extents shape(Id id) const { return nodes_.at(id).shape; }
  int size() const { return static_cast<int>(nodes_.size()); }

 private:
  Id add(Node node);
  std::vector<Node> nodes_;
};

}  // namespace pavo::graph
