// Comparisons, logic, and the operations that choose between values.
#include <algorithm>
#include <numeric>

#include "algebra/expr_factory.h"

namespace pavo {
namespace {

using Kind = Expr::Kind;
constexpr Interval zero_or_one{0, 1};

/// The greatest common divisor of a sum's coefficients, leaving its constant aside.
int64_t content(const Expr& expr) {
  if (expr.kind() != Kind::Sum) return 1;
  int64_t divisor = 0;
  for (const int64_t coefficient : expr.coefficients()) {
    divisor = std::gcd(divisor, checked_multiply(coefficient, -1));
  }
  return divisor;
}

/// The condition that `expr` is a multiple of, plus a constant, if there is one.
std::optional<Expr> sole_condition(const Expr& expr) {
  if (expr.is_condition()) return expr;
  if (expr.kind() == Kind::Sum && expr.operands().size() == 1 &&
      expr.operands()[0].is_condition()) {
    return expr.operands()[0];
  }
  return std::nullopt;
}

/// `test(expr)` as a condition, for an `expr` that depends on `condition` alone.
Expr by_cases(const Expr& expr, const Expr& condition, Expr (*test)(const Expr&)) {
  const auto when = [&](int64_t value) { return test(substitute(expr, {{condition, value}})); };
  return (condition && when(1)) || (!condition && when(0));
}

Expr non_negative(const Expr& expr) {
  if (expr.range().low >= 0) return 1;
  if (expr.range().high < 0) return 0;
  if (const auto condition = sole_condition(expr)) return by_cases(expr, *condition, non_negative);
  if (const int64_t unit = content(expr); unit > 1) return non_negative(split(expr, unit).quotient);
  return ExprFactory::node(Kind::NonNegative, {expr}, zero_or_one);
}

Expr is_zero(const Expr& expr) {
  if (expr.is_constant()) return Expr::truth(expr.is(0));
  if (expr.range().low > 0 || expr.range().high < 0) return 0;
  if (const auto condition = sole_condition(expr)) return by_cases(expr, *condition, is_zero);
  if (const int64_t unit = content(expr); unit > 1) {
    const auto [quotient, remainder] = split(expr, unit);
    return remainder.is(0) ? is_zero(quotient) : Expr(0);
  }
  if (expr.kind() == Kind::Sum && expr.coefficients()[0] < 0) {
    const Expr negated = -expr;
    if (negated.kind() != Kind::Sum || negated.coefficients()[0] > 0) return is_zero(negated);
  }
  return ExprFactory::node(Kind::IsZero, {expr}, zero_or_one);
}

Expr as_condition(const Expr& expr) {
  if (expr.is_constant()) return Expr::truth(!expr.is(0));
  return expr.is_condition() ? expr : !is_zero(expr);
}

Expr connect(Kind kind, const Exprs& conditions) {
  const int64_t decisive = kind == Kind::And ? 0 : 1;
  Exprs operands;
  for (const Expr& given : conditions) {
    Expr condition = as_condition(given);
    if (condition.is(decisive)) return decisive;
    if (condition.kind() == kind) {
      operands.insert(operands.end(), condition.operands().begin(), condition.operands().end());
    } else if (!condition.is_constant()) {
      operands.push_back(std::move(condition));
    }
  }
  std::sort(operands.begin(), operands.end(), precedes);
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  if (operands.empty()) return 1 - decisive;
  if (operands.size() == 1) return operands[0];
  for (const Expr& operand : operands) {
    if (operand.kind() != Kind::Not && operand.kind() != Kind::NonNegative) continue;
    const Expr opposite = !operand;
    const auto found = std::lower_bound(operands.begin(), operands.end(), opposite, precedes);
    if (found != operands.end() && *found == opposite) return decisive;
  }
  return ExprFactory::node(kind, std::move(operands), zero_or_one);
}

}  // namespace

Expr operator<(const Expr& a, const Expr& b) { return non_negative(b - a - 1); }
Expr operator<=(const Expr& a, const Expr& b) { return non_negative(b - a); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr equal(const Expr& a, const Expr& b) { return is_zero(a - b); }
Expr between(const Expr& low, const Expr& x, const Expr& high) { return low <= x && x < high; }

Expr operator!(const Expr& a) {
  if (!a.is_condition()) return is_zero(a);
  if (a.kind() == Kind::Not) return a.operands()[0];
  if (a.kind() == Kind::NonNegative) return non_negative(-a.operands()[0] - 1);
  return ExprFactory::node(Kind::Not, {a}, zero_or_one);
}

Expr operator&&(const Expr& a, const Expr& b) { return connect(Kind::And, {a, b}); }
Expr operator||(const Expr& a, const Expr& b) { return connect(Kind::Or, {a, b}); }
Expr all_of(const Exprs& conditions) { return connect(Kind::And, conditions); }
Expr any_of(const Exprs& conditions) { return connect(Kind::Or, conditions); }
Expr implies(const Expr& premise, const Expr& conclusion) { return !premise || conclusion; }

Expr min(const Expr& a, const Expr& b) {
  const Interval difference = (a - b).range();
  if (difference.high <= 0) return a;
  if (difference.low >= 0) return b;
  return ExprFactory::node(
      Kind::Min, precedes(a, b) ? Exprs{a, b} : Exprs{b, a},
      {std::min(a.range().low, b.range().low), std::min(a.range().high, b.range().high)});
}

Expr max(const Expr& a, const Expr& b) {
  const Interval difference = (a - b).range();
  if (difference.low >= 0) return a;
  if (difference.high <= 0) return b;
  return ExprFactory::node(
      Kind::Max, precedes(a, b) ? Exprs{a, b} : Exprs{b, a},
      {std::max(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  const Expr test = as_condition(condition);
  if (test.is_true() || then == otherwise) return then;
  if (test.is_false()) return otherwise;
  if (test.kind() == Kind::Not) return select(test.operands()[0], otherwise, then);
  const auto is_logical = [](const Expr& x) { return x.is_condition() || x.is(0) || x.is(1); };
  if (is_logical(then) && is_logical(otherwise)) return (test && then) || (!test && otherwise);
  return ExprFactory::node(Kind::Select, {test, then, otherwise},
                           hull(then.range(), otherwise.range()));
}

}  // namespace pavo
