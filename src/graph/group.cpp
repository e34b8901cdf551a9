#include "graph/group.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/text.h"

namespace pavo::graph {
namespace {

std::vector<Axis> axes_of(const Extents& shape, std::string_view letter) {
  std::vector<Axis> axes;
  for (int used = 0; const int64_t extent : shape) {
    const Expr variable =
        extent == 1 ? Expr(0) : Expr::variable(text("{}{}", letter, used++), {0, extent - 1});
    axes.push_back({variable, extent});
  }
  return axes;
}

ExprMap<Expr> bindings(const Exprs& variables, const Exprs& values) {
  ExprMap<Expr> result;
  for (size_t axis = 0; axis < variables.size(); ++axis) {
    if (!variables[axis].is_constant()) result[variables[axis]] = values[axis];
  }
  return result;
}

Exprs substituted(Exprs exprs, const ExprMap<Expr>& values) {
  for (Expr& each : exprs) each = substitute(each, values);
  return exprs;
}

Scatter scatter_of(const Graph& graph, const Node& reduction, const Exprs& element) {
  Extents shape = graph.shape(reduction.operands[0]);
  shape.resize(reduction.index.size());
  const std::vector<Axis> axes = axes_of(shape, "j");
  const Exprs own = variables_of(axes);
  const Exprs sources =
      substituted(reduction.index, bindings(coordinates(reduction.shape), element));
  return {axes, bindings(own, sources),
          substituted(reduction.places, bindings(coordinates(shape), own))};
}

/// Whether it is in bounds in any case, and none of its coordinates is in the guard.
bool needs_no_guard(const Access& access, const Expr& guard) {
  const auto is_guarded = [&](const Expr& variable) { return contains(guard, variable); };
  for (size_t axis = 0; axis < access.index.size(); ++axis) {
    const Expr& index = access.index[axis];
    if (!index.range().within(0, access.shape[axis] - 1) ||
        !collect(index, Expr::Kind::Apply).empty() ||
        std::ranges::any_of(collect(index, Expr::Kind::Variable), is_guarded))
      return false;
  }
  return true;
}

class Inliner {
 public:
  Inliner(const Graph& graph, const std::vector<bool>& stored, Group& group)
      : graph_(graph), stored_(stored), group_(group) {}

  /// The step for a node's element, which matters only where `guard` holds.
  int element(Id id, const Exprs& index, const Expr& guard) {
    for (const Visit& visit : visits_[id]) {
      if (visit.index == index && visit.guard == guard) return visit.step;
    }
    const bool is_loaded = stored_[id] && id != group_.root;
    const int step = is_loaded ? load(id, index, guard, 0) : compute(id, index, guard);
    visits_[id].push_back({index, guard, step});
    return step;
  }

  int compute(Id id, const Exprs& index, const Expr& guard) {
    const Node& node = graph_[id];
    Step step{.dtype = node.dtype};
    switch (node.kind) {
      case Node::Kind::Input: return load(id, index, guard, 0);
      case Node::Kind::Constant: step.constant = node.constant; break;
      case Node::Kind::Index:
        step.kind = Step::Kind::Index;
        step.expr = at(node, index, guard).front();
        break;
      case Node::Kind::Map:
        step.kind = Step::Kind::Map;
        step.function = node.function;
        for (const Id operand : node.operands)
          step.operands.push_back(element(operand, index, guard));
        if (node.function->name == "same") return step.operands.front();
        break;
      case Node::Kind::Reindex: return element(node.operands[0], at(node, index, guard), guard);
      case Node::Kind::Copy: throw std::logic_error("a copy is never inlined");
      case Node::Kind::Choice:
        step.kind = Step::Kind::Choice;
        step.expr = at(node, index, guard).front();
        if (step.expr.is_constant())
          return element(node.operands[step.expr.is_true() ? 0 : 1], index, guard);
        step.operands = {element(node.operands[0], index, guard && step.expr),
                         element(node.operands[1], index, guard && !step.expr)};
        break;
      case Node::Kind::Reduce:
      case Node::Kind::Scan:
        step.kind = Step::Kind::Reduced;
        group_.is_aligned &= id == group_.reduction && index == variables_of(group_.axes);
        break;
    }
    return add(step);
  }

 private:
  struct Visit {
    Exprs index;
    Expr guard;
    int step = 0;
  };

  /// The node's expressions, for one of its elements.
  Exprs at(const Node& node, const Exprs& index, const Expr& guard) {
    const ExprMap<Expr> values = bindings(coordinates(node.shape), index);
    Exprs result;
    for (const Expr& each : node.index) {
      if (each.kind() != Expr::Kind::Apply) {
        result.push_back(substitute(each, values));
        continue;
      }
      const Exprs place = substituted(each.operands(), values);
      const int step = load(node.operands.at(1), place, guard, each.range().high + 1);
      const std::string name = group_.accesses[group_.steps[step].access].name;
      lookups_[name] = step;
      result.push_back(Expr::apply(name, place.empty() ? Exprs{0} : place, each.range()));
    }
    return result;
  }

  int load(Id id, Exprs index, const Expr& guard, int64_t bound) {
    if (index.empty()) index = {0};
    std::vector<Access>& accesses = group_.accesses;
    auto found = std::ranges::find_if(accesses, [&](const Access& each) {
      return each.tensor == id && each.index == index && each.bound == bound;
    });
    if (found == accesses.end()) {
      const size_t number = accesses.size();
      std::string name = number < 8 ? std::string(1, "abcdefgh"[number]) : text("x{}_", number);
      const Extents shape = graph_.shape(id).empty() ? Extents{1} : graph_.shape(id);
      found = accesses.insert(found, {id, shape, index, std::move(name), bound});
    }
    Step step{Step::Kind::Load, graph_[id].dtype, {}, guard, int(found - accesses.begin())};
    if (needs_no_guard(*found, guard)) step.expr = Expr::truth(true);
    index.push_back(step.expr);
    for (const Expr& each : index) {
      for (const Expr& lookup : collect(each, Expr::Kind::Apply))
        step.operands.push_back(lookups_.at(lookup.name()));
    }
    return add(step);
  }

  int add(const Step& step) {
    auto found = std::ranges::find(group_.steps, step);
    if (found == group_.steps.end()) found = group_.steps.insert(found, step);
    return static_cast<int>(found - group_.steps.begin());
  }

  const Graph& graph_;
  const std::vector<bool>& stored_;
  Group& group_;
  std::map<Id, std::vector<Visit>> visits_;
  std::map<std::string, int> lookups_;
};

}  // namespace

Exprs variables_of(const std::vector<Axis>& axes) {
  Exprs variables;
  for (const Axis& axis : axes) variables.push_back(axis.variable);
  return variables;
}

Extents extents_of(const std::vector<Axis>& axes) {
  Extents extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Computation::Computation(Group group) : Group(std::move(group)), place(variables_of(axes)) {
  if (!scatter) return;
  const ExprMap<Expr> values = bindings(place, scatter->places);
  place = scatter->places;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    is_stored = is_stored && between(0, place[axis], axes[axis].extent);
  for (int number = term + 1; number < std::ssize(steps); ++number) {
    Step& step = steps[number];
    step.expr = substitute(step.expr, values);
    if (step.kind != Step::Kind::Load) continue;
    Access& access = accesses[step.access];
    access.index = substituted(access.index, values);
    for (size_t axis = 0; axis < access.index.size(); ++axis)
      step.expr = step.expr && between(0, access.index[axis], access.shape[axis]);
  }
  axes = scatter->axes;
}

Group inline_group(const Graph& graph, const std::vector<bool>& stored, Id root,
                   std::optional<Id> reduction) {
  // A copy's kernel has the axes of what it copies.
  const Id computed = graph[root].kind == Node::Kind::Copy ? graph[root].operands[0] : root;
  const Extents shape = graph.shape(reduction.value_or(computed));
  Group group{root, reduction, axes_of(shape, "i")};
  const Exprs own = variables_of(group.axes);
  const Expr always = Expr::truth(true);
  Inliner inliner(graph, stored, group);
  if (reduction) {
    const Node& node = graph[*reduction];
    Exprs index = own;
    if (node.kind == Node::Kind::Scan) {
      group.reduced_axes = {group.axes[node.axis]};
    } else {
      const Extents all = graph.shape(node.operands[0]);
      if (!node.index.empty()) {
        group.scatter = scatter_of(graph, node, own);
        index = variables_of(group.scatter->axes);
      }
      group.reduced_axes = axes_of({all.begin() + std::ssize(index), all.end()}, "k");
      for (const Axis& axis : group.reduced_axes) index.push_back(axis.variable);
      std::erase_if(group.reduced_axes, [](const Axis& axis) { return axis.extent == 1; });
    }
    group.term = inliner.element(node.operands[0], index, always);
  }
  const Exprs element = reshaped_index(own, shape, graph.shape(computed));
  group.result = computed == root ? inliner.compute(root, element, always)
                                  : inliner.element(computed, element, always);
  // A kernel's tensors have at least one axis.
  if (group.axes.empty()) group.axes.emplace_back();
  return group;
}

bool is_reshape(const Graph& graph, const Group& group) {
  if (group.steps.size() != 1 || group.accesses.size() != 1) return false;
  const Node& tensor = graph[group.accesses[0].tensor];
  const Extents shape = extents_of(group.axes);
  return tensor.dtype == graph[group.root].dtype && count(tensor.shape) == count(shape) &&
         group.accesses[0].index == reshaped_index(variables_of(group.axes), shape, tensor.shape);
}

const Step* padded_load(const Group& group, int step) {
  const Step& outer = group.steps[step];
  if (outer.kind != Step::Kind::Choice) return outer.kind == Step::Kind::Load ? &outer : nullptr;
  const Step& fill = group.steps[outer.operands[1]];
  const Step* load = padded_load(group, outer.operands[0]);
  const bool pads = fill.kind == Step::Kind::Constant && fill.constant == 0;
  return pads && load != nullptr && (load->expr && outer.expr) == load->expr ? load : nullptr;
}

bool is_reduced(const Group& group, const Axis& axis) {
  return std::ranges::count(group.reduced_axes, axis.variable, &Axis::variable) > 0;
}

bool uses(const Group& group, int step, const Expr& variable) {
  std::vector<bool> does;
  const auto has_it = [&](const Expr& expr) { return contains(expr, variable); };
  for (int number = 0; number <= step; ++number) {
    const Step& each = group.steps[number];
    const bool is_load = each.kind == Step::Kind::Load;
    does.push_back(std::ranges::any_of(each.operands, [&](int operand) { return does[operand]; }) ||
                   (is_load ? std::ranges::any_of(group.accesses[each.access].index, has_it)
                            : has_it(each.expr)));
  }
  return does[step];
}

}  // namespace pavo::graph
