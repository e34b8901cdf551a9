#include "verify/data/elimination.h"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace pavo::prover::data {
namespace {

using Kind = Expr::Kind;

/// The ways in which an expression may move as the variable grows.
struct Trend {
  bool rises = false;
  bool falls = false;

  bool flat() const { return !rises && !falls; }
  Trend reversed() const { return {falls, rises}; }
  Trend operator|(Trend other) const { return {rises || other.rises, falls || other.falls}; }
};
constexpr Trend erratic{true, true};

/// The values at which comparisons turn true, for a search from one end of the range.
struct Turns {
  Exprs values;
  bool known = true;

  void add(const std::optional<Expr>& value) {
    known = known && value.has_value();
    if (value && std::find(values.begin(), values.end(), *value) == values.end()) {
      values.push_back(*value);
    }
  }
};

class Search {
 public:
  explicit Search(Expr variable) : variable_(std::move(variable)) {}

  void visit(const Expr& condition, bool positive) {
    if (trend(condition).flat() || !seen_[positive].insert(condition).second) return;
    const Exprs& operands = condition.operands();
    switch (condition.kind()) {
      case Kind::Not: visit(operands[0], !positive); break;
      case Kind::And:
      case Kind::Or:
        for (const Expr& operand : operands) visit(operand, positive);
        break;
      case Kind::NonNegative: compare(operands[0], positive); break;
      case Kind::IsZero:
        compare(operands[0], positive);
        compare(-operands[0], positive);
        break;
      default: upwards.known = downwards.known = false;
    }
  }

  Turns upwards;
  Turns downwards;

 private:
  /// Notes where `difference >= 0` turns true, or with `positive` false, where its negation does.
  void compare(const Expr& given, bool positive) {
    const Expr difference = positive ? given : -given - 1;
    const Trend moves = trend(difference);
    if (moves.rises) upwards.add(root(difference));
    if (moves.falls) downwards.add(root(difference));
  }

  /// The outermost value of the variable for which a linear `difference` is not negative.
  std::optional<Expr> root(const Expr& difference) {
    int64_t slope = difference == variable_ ? 1 : 0;
    for (size_t i = 0; i < difference.coefficients().size(); ++i) {
      if (difference.operands()[i] == variable_) slope = difference.coefficients()[i];
    }
    const Expr rest = difference - variable_ * slope;
    if (slope == 0 || !trend(rest).flat()) return std::nullopt;
    return slope > 0 ? ceil_div(-rest, slope) : rest / -slope;
  }

  Trend trend(const Expr& expr) {
    if (expr == variable_) return {.rises = true};
    if (expr.operands().empty()) return {};
    if (const auto found = trends_.find(expr); found != trends_.end()) return found->second;
    const Trend result = trend_of_operands(expr);
    trends_.emplace(expr, result);
    return result;
  }

  Trend trend_of_operands(const Expr& expr) {
    const Exprs& operands = expr.operands();
    Trend all;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool negated = expr.kind() == Kind::Sum && expr.coefficients()[i] < 0;
      all = all | (negated ? trend(operands[i]).reversed() : trend(operands[i]));
    }
    if (all.flat()) return all;
    const auto signless = [](const Expr& operand) { return operand.range().low >= 0; };
    switch (expr.kind()) {
      case Kind::Sum:
      case Kind::Min:
      case Kind::Max: return all;
      case Kind::Product:
        return std::all_of(operands.begin(), operands.end(), signless) ? all : erratic;
      case Kind::Div: return trend(operands[1]).flat() && signless(operands[1]) ? all : erratic;
      case Kind::Select: return trend(operands[0]).flat() ? all : erratic;
      default: return erratic;
    }
  }

  Expr variable_;
  ExprMap<Trend> trends_;
  std::array<std::unordered_set<Expr, ExprHash>, 2> seen_;
};

}  // namespace

std::optional<Expr> eliminate(const Binder& binder, const Expr& condition) {
  Search search(binder.variable);
  search.visit(!!condition, true);
  const Turns& up = search.upwards;
  const Turns& down = search.downwards;
  const bool from_first = up.known && (!down.known || up.values.size() <= down.values.size());
  Turns tries = from_first ? up : down;
  constexpr size_t most_turns = 3;
  if (!tries.known || tries.values.size() > most_turns) return std::nullopt;

  tries.add(from_first ? binder.start : binder.stop - 1);
  Exprs cases;
  for (const Expr& value : tries.values) {
    cases.push_back(between(binder.start, value, binder.stop) &&
                    substitute(condition, {{binder.variable, value}}));
  }
  return any_of(cases);
}

}  // namespace pavo::prover::data
