#include "graph/promises.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"

namespace pavo::graph {
namespace {

/// Stands among a value's accesses for the reduction's result.
constexpr int reduced = -1;

/// For some choices, by their steps, whether they take their first side.
using Path = std::map<int, bool>;
using Paths = std::set<Path>;

/// Leaves out the pairs that disagree on a choice, or a value used often would multiply its paths.
Paths common(const Paths& left, const Paths& right) {
  Paths result;
  for (const Path& first : left) {
    for (const Path& second : right) {
      Path both = first;
      both.insert(second.begin(), second.end());
      if (std::ranges::includes(both, second)) result.insert(std::move(both));
    }
  }
  return result;
}

Expr condition_of(const Group& group, const Paths& paths) {
  Expr any = Expr::truth(false);
  for (const Path& path : paths) {
    Expr all = Expr::truth(true);
    for (const auto& [step, holds] : path)
      all = all && (holds ? group.steps[step].expr : !group.steps[step].expr);
    any = any || all;
  }
  return any;
}

/// On these paths, a value is made of these accesses, or is this constant.
struct Case {
  Paths paths = {Path()};
  std::set<int> accesses;
  std::optional<double> constant;
  /// It is made from a constant, which may have taken the other operands' fields away.
  bool is_opaque = false;
};
using Cases = std::vector<Case>;

Case applied(const Function& function, const Cases& operands) {
  Case result;
  for (const Case& operand : operands) result.paths = common(result.paths, operand.paths);
  if (function.name == "where") {
    std::ranges::set_intersection(operands[1].accesses, operands[2].accesses,
                                  std::inserter(result.accesses, result.accesses.end()));
    result.is_opaque = result.accesses.empty();
    return result;
  }
  for (const Case& operand : operands) {
    if (function.name == "mul" && operand.constant == 0) return {result.paths, {}, 0};
    const bool absorbs = operand.constant && (std::isinf(*operand.constant) ||
                                              (function.name == "div" && operand.constant == 0));
    result.is_opaque |= operand.is_opaque || absorbs;
    result.accesses.insert(operand.accesses.begin(), operand.accesses.end());
  }
  result.is_opaque |=
      std::ranges::all_of(operands, [](const Case& each) { return each.constant.has_value(); });
  if (result.is_opaque) result.accesses.clear();
  return result;
}

Cases cases_of_map(const Step& step, const std::vector<Cases>& known) {
  std::vector<Cases> combinations = {{}};
  for (const int operand : step.operands) {
    std::vector<Cases> longer;
    for (const Cases& earlier : combinations) {
      for (const Case& each : known[operand]) longer.emplace_back(earlier).push_back(each);
    }
    combinations = std::move(longer);
  }
  Cases cases;
  for (const Cases& operands : combinations) cases.push_back(applied(*step.function, operands));
  return cases;
}

/// Without the impossible cases, and with those that say the same joined.
Cases simplified(const Group& group, const Cases& cases) {
  Cases result;
  for (const Case& each : cases) {
    if (condition_of(group, each.paths).is_false()) continue;
    const auto same = std::ranges::find_if(result, [&](const Case& other) {
      return other.accesses == each.accesses && other.constant == each.constant &&
             other.is_opaque == each.is_opaque;
    });
    if (same == result.end()) {
      result.push_back(each);
    } else {
      same->paths.insert(each.paths.begin(), each.paths.end());
    }
  }
  if (result.size() == 1) result[0].paths = {Path()};
  return result;
}

Cases cases_of(const Group& group, int last) {
  std::vector<Cases> known;
  for (int number = 0; number <= last; ++number) {
    const Step& step = group.steps[number];
    Cases cases = {{}};
    if (step.kind == Step::Kind::Load) cases[0].accesses = {step.access};
    if (step.kind == Step::Kind::Reduced) cases[0].accesses = {reduced};
    if (step.kind == Step::Kind::Constant) cases[0].constant = step.constant;
    if (step.kind == Step::Kind::Map) cases = cases_of_map(step, known);
    if (step.kind == Step::Kind::Choice) {
      cases.clear();
      for (const int side : {0, 1}) {
        for (Case each : known[step.operands[side]]) {
          each.paths = common(each.paths, {Path{{number, side == 0}}});
          cases.push_back(each);
        }
      }
    }
    known.push_back(simplified(group, cases));
  }
  return known.back();
}

/// The cases in which a term is not the reduction's identity.
Cases real_terms(const Graph& graph, const Group& group) {
  const double identity = identity_of(graph[group.reduction.value_or(0)].combine);
  Cases cases = cases_of(group, group.term);
  std::erase_if(cases, [&](const Case& each) { return each.constant == identity; });
  return cases;
}

/// An axis of extent 1 has a field only if it tells a window's terms apart.
bool has_field(const Access& access, size_t axis) {
  return access.shape[axis] > 1 || !access.index[axis].is_constant();
}

/// Whether two values of the variable never give the same element.
bool tells_apart(const Access& access, const Expr& variable, int64_t terms) {
  const auto has_it = [&](const Expr& each) { return contains(each, variable); };
  // The digits of a variable are all there after a reshape, but not if a broadcast came first.
  const bool may_lack_digits = count(access.shape) < terms;
  return std::ranges::any_of(access.index, [&](const Expr& each) {
    const bool is_digit = std::ranges::any_of(collect(each, Expr::Kind::Div), has_it) ||
                          std::ranges::any_of(collect(each, Expr::Kind::Mod), has_it);
    return has_it(each) && collect(each, Expr::Kind::Apply).empty() &&
           !(is_digit && may_lack_digits);
  });
}

/// `name=value` for each field of these accesses.
std::vector<std::string> fields_of(const Group& group, const std::set<int>& accesses,
                                   const ExprMap<Expr>& renamed) {
  std::vector<std::string> fields;
  for (const int number : accesses) {
    if (number == reduced) continue;
    const Access& access = group.accesses[number];
    for (size_t axis = 0; axis < access.index.size(); ++axis) {
      if (!has_field(access, axis)) continue;
      const Expr value = substitute(access.index[axis], renamed);
      fields.push_back(text("{}{}={}", access.name, axis, to_string(value)));
    }
  }
  return fields;
}

std::optional<std::string> clause_of_input(const Access& access) {
  const Extents& shape = access.shape;
  std::vector<std::string> variables;
  std::vector<std::string> fields;
  std::string loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    variables.push_back(text("p{}", axis));
    loops += text(" for p{} in range({})", axis, shape[axis]);
    if (has_field(access, axis)) fields.push_back(text("{0}{1}=p{1}", access.name, axis));
  }
  if (access.bound > 0) {
    return text("pv.requires(all(0 <= {}[{}] < {}{}))", access.name, join(variables), access.bound,
                loops);
  }
  if (fields.empty()) return {};
  return text("pv.tag({}, lambda {}: pv.Tag({}))", access.name, join(variables), join(fields));
}

std::string promise(const Group& group, const std::string& body, std::string_view options = "") {
  std::vector<std::string> variables;
  for (const Axis& axis : group.axes)
    variables.push_back(axis.extent > 1 ? axis.variable.name() : text("_{}", variables.size()));
  return text("pv.ensures(out, lambda {}: {}{})", join(variables), body, options);
}

std::string promise_of_terms(const Graph& graph, const Group& group, const Node& reduction) {
  const Case terms = real_terms(graph, group).front();
  ExprMap<Expr> renamed = group.scatter ? group.scatter->sources : ExprMap<Expr>{};
  std::string loops;
  for (const Axis& axis : group.reduced_axes) {
    if (reduction.kind == Node::Kind::Scan) {
      renamed[axis.variable] = Expr::variable("k", axis.variable.range());
      loops += text(" for k in range({} + 1)", axis.variable.name());
    } else {
      loops += text(" for {} in range({})", axis.variable.name(), axis.extent);
    }
  }
  const Expr condition = substitute(condition_of(group, terms.paths), renamed);
  if (!condition.is_true()) loops += " if " + to_string(condition);
  const std::string list =
      text("[pv.Tag({}){}]", join(fields_of(group, terms.accesses, renamed)), loops);
  if (reduction.combine == Combine::Sum) return promise(group, list);
  return promise(group, list,
                 reduction.combine == Combine::Max ? R"(, over="max")" : R"(, over="min")");
}

std::optional<std::string> promise_of_element(const Graph& graph, const Group& group) {
  const Cases cases = cases_of(group, group.result);
  std::string body;
  bool says_anything = false;
  for (const Case& each : cases) {
    const std::vector<std::string> fields = fields_of(group, each.accesses, {});
    says_anything |= !fields.empty();
    const DType dtype = graph[group.root].dtype;
    if (each.constant && is_float(dtype)) {
      body += literal(round_to(dtype, static_cast<float>(*each.constant)), dtype);
    } else {
      body += fields.empty() ? "pv.garbage" : text("pv.Tag({})", join(fields));
    }
    if (&each != &cases.back())
      body += text(" if {} else ", to_string(condition_of(group, each.paths)));
  }
  if (!says_anything) return {};
  return promise(group, body);
}

}  // namespace

bool can_list_terms(const Graph& graph, const Group& group) {
  const Cases terms = real_terms(graph, group);
  if (terms.size() != 1) return false;
  const int64_t all = count(graph.shape(graph[group.reduction.value_or(0)].operands[0]));
  return std::ranges::all_of(group.reduced_axes, [&](const Axis& axis) {
    return std::ranges::any_of(terms[0].accesses, [&](int access) {
      return tells_apart(group.accesses[access], axis.variable, all);
    });
  });
}

bool joins_result_to_itself(const Group& group) {
  std::vector<bool> holds_it;
  for (const Step& step : group.steps) {
    const auto holders =
        std::ranges::count_if(step.operands, [&](int operand) { return holds_it[operand]; });
    if (holders > 1) return true;
    holds_it.push_back(step.kind == Step::Kind::Reduced || holders > 0);
  }
  return false;
}

bool keeps_reduction(const Group& group) {
  return std::ranges::all_of(cases_of(group, group.result),
                             [](const Case& each) { return each.accesses.contains(reduced); });
}

std::vector<std::string> clauses_of(const Graph& graph, const Group& group) {
  std::vector<std::string> clauses;
  for (const Access& access : group.accesses) {
    if (const auto clause = clause_of_input(access)) clauses.push_back(*clause);
  }
  if (group.reduction) clauses.push_back(promise_of_terms(graph, group, graph[*group.reduction]));
  if (const auto clause = promise_of_element(graph, group)) clauses.push_back(*clause);
  return clauses;
}

std::string literal(double value, DType dtype) {
  if (dtype == DType::Bool) return value != 0 ? "True" : "False";
  if (std::isnan(value))
    throw std::invalid_argument("a constant is NaN, which no kernel may write");
  if (std::isinf(value)) return value < 0 ? "-pv.inf" : "pv.inf";
  if (!is_float(dtype)) return text("{}", static_cast<int64_t>(value));
  const std::string digits = text("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace pavo::graph
