#include "rewrite/affine.h"

#include <algorithm>

namespace pavo::rewriting {
namespace {

/// `x[:, None]`, which only adds axes.
bool only_broadcasts(const Expression& expression) {
  return expression.kind == Kind::Subscript &&
         std::ranges::all_of(items_of(expression.children[1]), [](const Expression* index) {
           return index->kind == Kind::None || print(*index) == ":";
         });
}

bool is_unary(const Expression& expression, Operator op) {
  return expression.kind == Kind::Unary && expression.operators[0] == op;
}

std::optional<Affine> line_of(const Expression& arange) {
  const Expression* first = argument(arange, 0, "start");
  const Expression* stop = argument(arange, 1, "stop");
  if (first == nullptr) return std::nullopt;
  if (stop == nullptr) return Affine{{}, {{*first, 1}}};
  return Affine{Sum(*first), {{(Sum(*stop) - Sum(*first)).spelt(), 1}}};
}

std::optional<std::vector<Affine>> chain_limits(const Draft& draft, const Expression& chain,
                                                bool negated) {
  if (negated && chain.operators.size() > 1) return std::nullopt;
  std::vector<Affine> limits;
  for (size_t i = 0; i < chain.operators.size(); ++i) {
    const Operator op = chain.operators[i];
    const std::optional<Affine> left = affine(draft, chain.children[i]);
    const std::optional<Affine> right = affine(draft, chain.children[i + 1]);
    if (!left || !right || op < Operator::Less || op > Operator::GreaterEqual) return std::nullopt;
    const bool is_less = (op == Operator::Less || op == Operator::LessEqual) != negated;
    const bool is_strict = (op == Operator::Less || op == Operator::Greater) != negated;
    const Affine excess = is_less ? left->plus(*right, -1) : right->plus(*left, -1);
    limits.push_back(excess.plus({is_strict ? 1 : 0}, 1));
  }
  return limits;
}

}  // namespace

Sum::Sum(const Expression& expression) {
  const std::vector<Expression>& parts = expression.children;
  if (expression.kind == Kind::Integer) {
    constant = expression.integer;
  } else if (is_binary(expression, Operator::Add)) {
    *this = Sum(parts[0]) + Sum(parts[1]);
  } else if (is_binary(expression, Operator::Subtract)) {
    *this = Sum(parts[0]) - Sum(parts[1]);
  } else if (is_unary(expression, Operator::Negate)) {
    *this = Sum(parts[0]) * -1;
  } else {
    terms.push_back({expression, 1});
  }
}

Sum Sum::operator+(const Sum& other) const {
  Sum result = *this;
  result.constant += other.constant;
  for (const Term& term : other.terms) {
    const auto alike = std::ranges::find(result.terms, print(term.atom),
                                         [](const Term& each) { return print(each.atom); });
    if (alike == result.terms.end()) {
      result.terms.push_back(term);
    } else if ((alike->times += term.times) == 0) {
      result.terms.erase(alike);
    }
  }
  return result;
}

Sum Sum::operator*(int64_t factor) const {
  Sum result = *this;
  result.constant *= factor;
  for (Term& term : result.terms) term.times *= factor;
  return result;
}

Expression Sum::spelt() const {
  std::vector<Term> ordered = terms;
  if (constant != 0) ordered.push_back({code("{}", std::abs(constant)), constant > 0 ? 1 : -1});
  std::ranges::stable_partition(ordered, [](const Term& term) { return term.times > 0; });
  std::string result;
  for (const auto& [atom, times] : ordered) {
    result += times < 0 ? " - " : result.empty() ? "" : " + ";
    result += std::abs(times) == 1 ? spliced(atom) : splice("{} * {}", std::abs(times), atom);
  }
  return code("{}", result.empty() ? "0" : result);
}

Expression Sum::is_positive() const {
  Sum left;
  for (const Term& term : terms) {
    if (term.times > 0) left.terms.push_back(term);
  }
  const bool admits_equal = constant == 1;
  if (!left.terms.empty() && !admits_equal) left.constant = constant;
  const Sum right = left - *this + (admits_equal ? 1 : 0);
  return code(admits_equal ? "{} >= {}" : "{} > {}", left.spelt(), right.spelt());
}

Affine Affine::plus(const Affine& other, int64_t times) const {
  Affine result{scalars + other.scalars * times, lines};
  for (const Line& each : other.lines) result.lines.push_back({each.length, each.times * times});
  return result;
}

Sum Affine::greatest() const {
  Sum result = scalars;
  for (const Line& each : lines) {
    if (each.times > 0) result = result + (Sum(each.length) - 1) * each.times;
  }
  return result;
}

Sum Affine::least() const { return Affine().plus(*this, -1).greatest() * -1; }

std::optional<Affine> affine(const Draft& draft, const Expression& expression) {
  const Fact& fact = draft.fact(expression);
  if (fact.kind != Fact::Kind::Number || !is_integer(fact.dtype)) return std::nullopt;
  if (!fact.is_tile()) return Affine{Sum(expression)};
  const Expression& value = draft.resolved(expression);
  if (is_call(value, "arange")) return line_of(value);
  if (only_broadcasts(value)) return affine(draft, value.children[0]);
  const bool adds = is_binary(value, Operator::Add);
  if (!adds && !is_binary(value, Operator::Subtract)) return std::nullopt;
  const std::optional<Affine> left = affine(draft, value.children[0]);
  const std::optional<Affine> right = affine(draft, value.children[1]);
  if (!left || !right) return std::nullopt;
  return left->plus(*right, adds ? 1 : -1);
}

std::optional<std::vector<Affine>> as_limits(const Draft& draft, const Expression& condition,
                                             bool negated) {
  const Expression& value = draft.resolved(condition);
  if (only_broadcasts(value)) return as_limits(draft, value.children[0], negated);
  if (is_unary(value, Operator::Invert)) return as_limits(draft, value.children[0], !negated);
  if (value.kind == Kind::Compare) return chain_limits(draft, value, negated);
  if (!is_binary(value, negated ? Operator::BitOr : Operator::BitAnd)) return std::nullopt;
  auto left = as_limits(draft, value.children[0], negated);
  const auto right = as_limits(draft, value.children[1], negated);
  if (!left || !right) return std::nullopt;
  left->insert(left->end(), right->begin(), right->end());
  return left;
}

}  // namespace pavo::rewriting
