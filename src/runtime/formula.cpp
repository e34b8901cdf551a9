#include "runtime/formula.h"

#include <algorithm>

#include "base/finding.h"

namespace pavo::runtime {
namespace {

using Wide = __int128;

/// Keeps well clear of the most negative value, whose negation would overflow.
Wide bounded(bool overflowed, Wide value) {
  constexpr Wide limit = Wide{1} << 126;
  if (overflowed || value > limit || value < -limit) throw ExprOverflow();
  return value;
}

Wide add(Wide a, Wide b) {
  Wide sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return bounded(overflowed, sum);
}

Wide multiply(Wide a, Wide b) {
  Wide product = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &product);
  return bounded(overflowed, product);
}

Wide quotient(Wide a, Wide b) {
  if (b == 0) return 0;
  const Wide truncated = a / b;
  return truncated * b != a && (a < 0) != (b < 0) ? truncated - 1 : truncated;
}

Wide combine(Expr::Kind kind, Wide a, Wide b) {
  using enum Expr::Kind;
  switch (kind) {
    case Product: return multiply(a, b);
    case Div: return quotient(a, b);
    case Mod: return a - quotient(a, b) * b;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case BitAnd: return a & b;
    case BitOr: return a | b;
    case BitXor: return a ^ b;
    default: throw InternalError("a formula has a node that it cannot evaluate");
  }
}

}  // namespace

Formula::Formula(const Expr& expr, const ExprMap<int>& slots) : root_(translate(expr, slots)) {}

Formula::Node Formula::translate(const Expr& expr, const ExprMap<int>& slots) {
  if (expr.kind() == Expr::Kind::Variable || expr.kind() == Expr::Kind::Apply) {
    const auto found = slots.find(expr);
    if (found == slots.end()) throw InternalError("a launch does not know " + to_string(expr));
    return {Expr::Kind::Variable, found->second};
  }
  Node node{expr.kind(), expr.value()};
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    Node& operand = node.operands.emplace_back(translate(expr.operands()[i], slots));
    if (expr.kind() == Expr::Kind::Sum) operand.coefficient = expr.coefficients()[i];
  }
  return node;
}

Formula::Wide Formula::evaluate(const Node& node, const int64_t* slots) {
  using enum Expr::Kind;
  const std::vector<Node>& x = node.operands;
  const auto holds = [&](const Node& operand) { return evaluate(operand, slots) != 0; };
  Wide result = node.value;
  switch (node.kind) {
    case Constant: return result;
    case Variable: return slots[node.value];
    case Sum:
      for (const Node& term : x) {
        result = add(result, multiply(term.coefficient, evaluate(term, slots)));
      }
      return result;
    case Select: return evaluate(x[holds(x[0]) ? 1 : 2], slots);
    case Pow2: return Wide{1} << std::clamp<Wide>(evaluate(x[0], slots), 0, 62);
    case NonNegative: return evaluate(x[0], slots) >= 0;
    case IsZero:
    case Not: return !holds(x[0]);
    case And: return std::all_of(x.begin(), x.end(), holds);
    case Or: return std::any_of(x.begin(), x.end(), holds);
    default:
      result = evaluate(x[0], slots);
      for (size_t i = 1; i < x.size(); ++i) {
        result = combine(node.kind, result, evaluate(x[i], slots));
      }
      return result;
  }
}

int64_t Formula::operator()(std::span<const int64_t> slots) const {
  const Wide value = evaluate(root_, slots.data());
  if (value != static_cast<int64_t>(value)) throw ExprOverflow();
  return static_cast<int64_t>(value);
}

}  // namespace pavo::runtime
