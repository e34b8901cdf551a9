// What one kernel computes: a formula for an element of its output, with at most one reduction or
// scan in it. The views are gone, and have become the indices of its loads.
#pragma once

#include "graph/graph.h"

namespace pavo::graph {

struct Axis {
  /// The constant 0 if the extent is 1.
  Expr variable;
  int64_t extent = 1;
};

/// A parameter of the kernel. A tensor that is read at two indices is passed twice, so that each
/// reading has fields of its own.
struct Access {
  Id tensor = 0;
  /// In which the kernel takes the tensor. It has at least one axis.
  Extents shape;
  /// An application in it reads the access of that name.
  Exprs index;
  std::string name;
  /// If its elements are indices, they are below this. Otherwise 0.
  int64_t bound = 0;
};

struct Step {
  enum class Kind : uint8_t { Load, Constant, Index, Map, Choice, Reduced };

  Kind kind = Kind::Constant;
  DType dtype = DType::F32;
  /// Earlier steps. Those of a load are the loads that its index reads.
  std::vector<int> operands;
  /// An index's value, a choice's condition, or the condition under which a load is in bounds.
  Expr expr;
  int access = 0;
  double constant = 0;
  const Function* function = nullptr;

  bool operator==(const Step&) const = default;
};

/// The reduction has axes of its own, and its results are dealt to the output's elements.
struct Scatter {
  /// Those that the term is over.
  std::vector<Axis> axes;
  /// For each of them, its value for an element of the output.
  ExprMap<Expr> sources;
  /// The inverse: where a result goes, unless that is outside the output.
  Exprs places;
};

struct Group {
  /// The node whose elements it writes, in the same order as `axes` have them.
  Id root = 0;
  /// Its `Reduce` or `Scan`.
  std::optional<Id> reduction;
  std::vector<Axis> axes;
  /// For a scan, the one of `axes` that it runs along.
  std::vector<Axis> reduced_axes;
  std::vector<Access> accesses;
  std::vector<Step> steps;
  /// The steps that are the reduction's operand, and the element.
  int term = 0;
  int result = 0;
  /// False if the element needs the reduction's result at some other index than its own.
  bool is_aligned = true;
  std::optional<Scatter> scatter;
};

Exprs variables_of(const std::vector<Axis>& axes);
Extents extents_of(const std::vector<Axis>& axes);

/// A group as its code computes it: over the axes of its scatter, if it had one.
struct Computation : Group {
  explicit Computation(Group group);

  /// The element of the output that it stores, and whether it does.
  Exprs place;
  Expr is_stored = Expr::truth(true);
};

/// Inlines all that `root` depends on, down to the nodes that are `stored`.
Group inline_group(const Graph& graph, const std::vector<bool>& stored, Id root,
                   std::optional<Id> reduction);

/// Whether the group only gives a tensor another shape.
bool is_reshape(const Graph& graph, const Group& group);

/// The load that a step is, if the step is that load where the load's guard holds, and else 0.
const Step* padded_load(const Group& group, int step);

bool is_reduced(const Group& group, const Axis& axis);

/// Whether a step's value depends on a variable.
bool uses(const Group& group, int step, const Expr& variable);

}  // namespace pavo::graph
