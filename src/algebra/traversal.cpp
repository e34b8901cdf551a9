// Walks over expressions: rebuilding, searching, evaluating and printing.
#include <algorithm>
#include <unordered_set>

#include "algebra/expr_factory.h"
#include "base/finding.h"
#include "base/text.h"

namespace pavo {
namespace {

using Kind = Expr::Kind;

/// `replace` may settle a node before its operands are visited; `change` sees it afterwards.
class Rebuilder {
 public:
  Rebuilder(const ExprMap<Expr>* replace, const std::function<Expr(const Expr&)>* change)
      : replace_(replace), change_(change) {}

  Expr operator()(const Expr& expr) {
    if (replace_ != nullptr) {
      if (const auto found = replace_->find(expr); found != replace_->end()) return found->second;
      if (expr.operands().empty()) return expr;
    }
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Exprs operands;
    operands.reserve(expr.operands().size());
    for (const Expr& operand : expr.operands()) operands.push_back((*this)(operand));
    Expr result = operands == expr.operands() ? expr : expr.with_operands(std::move(operands));
    if (change_ != nullptr) result = (*change_)(result);
    return done_.emplace(expr, std::move(result)).first->second;
  }

 private:
  const ExprMap<Expr>* replace_;
  const std::function<Expr(const Expr&)>* change_;
  ExprMap<Expr> done_;
};

using Seen = std::unordered_set<Expr, ExprHash>;

void collect_into(const Expr& expr, Kind kind, Seen& seen, Exprs& found) {
  if (!seen.insert(expr).second) return;
  for (const Expr& operand : expr.operands()) collect_into(operand, kind, seen, found);
  if (expr.kind() == kind) found.push_back(expr);
}

bool search(const Expr& expr, const Expr& part, Seen& seen) {
  if (expr == part) return true;
  if (expr.operands().empty() || !seen.insert(expr).second) return false;
  return std::any_of(expr.operands().begin(), expr.operands().end(),
                     [&](const Expr& operand) { return search(operand, part, seen); });
}

/// A walk that goes on for long is meeting shared nodes again, and then remembers their values.
class Evaluator {
 public:
  explicit Evaluator(const Lookup& lookup) : lookup_(lookup) {}

  int64_t operator()(const Expr& expr) {
    const Expr* node = expr.operands().data();
    if (expr.operands().empty() || ++visits_ < visits_without_memory) return compute(expr);
    if (const auto found = known_.find(node); found != known_.end()) return found->second;
    const int64_t value = compute(expr);
    return known_[node] = value;
  }

 private:
  static constexpr int64_t visits_without_memory = 1000;

  int64_t compute(const Expr& expr) {
    const Exprs& operands = expr.operands();
    const auto at = [&](size_t i) { return (*this)(operands[i]); };
    switch (expr.kind()) {
      case Kind::Constant: return expr.value();
      case Kind::Variable:
      case Kind::Apply: {
        std::vector<int64_t> arguments;
        for (size_t i = 0; i < operands.size(); ++i) arguments.push_back(at(i));
        return lookup_(expr, arguments);
      }
      case Kind::Sum: {
        int64_t sum = expr.value();
        for (size_t i = 0; i < operands.size(); ++i) {
          sum = checked_add(sum, checked_multiply(expr.coefficients()[i], at(i)));
        }
        return sum;
      }
      case Kind::Product: {
        int64_t product = 1;
        for (size_t i = 0; i < operands.size(); ++i) product = checked_multiply(product, at(i));
        return product;
      }
      case Kind::Div: return floor_div(at(0), at(1));
      case Kind::Mod: return floor_mod(at(0), at(1));
      case Kind::Min: return std::min(at(0), at(1));
      case Kind::Max: return std::max(at(0), at(1));
      case Kind::Select: return at(at(0) != 0 ? 1 : 2);
      case Kind::BitAnd: return at(0) & at(1);
      case Kind::BitOr: return at(0) | at(1);
      case Kind::BitXor: return at(0) ^ at(1);
      case Kind::Pow2: return int64_t{1} << std::clamp<int64_t>(at(0), 0, 62);
      case Kind::NonNegative: return at(0) >= 0 ? 1 : 0;
      case Kind::IsZero:
      case Kind::Not: return at(0) == 0 ? 1 : 0;
      case Kind::And:
      case Kind::Or: {
        const int64_t decisive = expr.kind() == Kind::And ? 0 : 1;
        for (size_t i = 0; i < operands.size(); ++i) {
          if (at(i) == decisive) return decisive;
        }
        return 1 - decisive;
      }
    }
    throw InternalError("unknown kind of expression");
  }

  const Lookup& lookup_;
  int64_t visits_ = 0;
  std::unordered_map<const Expr*, int64_t> known_;  ///< By where a node keeps its operands.
};

std::string enclosed(const Expr& expr) {
  const bool bare = (expr.is_constant() && expr.value() >= 0) || expr.kind() == Kind::Variable ||
                    expr.kind() == Kind::Apply || expr.kind() == Kind::Min ||
                    expr.kind() == Kind::Max;
  return bare ? to_string(expr) : "(" + to_string(expr) + ")";
}

std::string spell_sum(const Expr& sum) {
  std::vector<std::string> added;
  std::vector<std::string> subtracted;
  for (const auto& [factor, coefficient] : Polynomial(sum).terms) {
    const std::string term = factor.kind() == Kind::Product ? to_string(factor) : enclosed(factor);
    const std::string size = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    (coefficient > 0 ? added : subtracted).push_back(size == "1" ? term : size + " * " + term);
  }
  std::sort(added.begin(), added.end());
  std::sort(subtracted.begin(), subtracted.end());
  if (sum.value() > 0) added.push_back(std::to_string(sum.value()));
  if (sum.value() < 0) subtracted.push_back(std::to_string(sum.value()).substr(1));
  if (subtracted.empty()) return join(added, " + ");
  return (added.empty() ? "-" : join(added, " + ") + " - ") + join(subtracted, " - ");
}

std::string spell_comparison(const Expr& difference, std::string_view relation) {
  const Sides sides = sides_of(difference);
  return text("{} {} {}", to_string(sides.positive), relation, to_string(sides.negative));
}

}  // namespace

Expr Expr::with_operands(Exprs x) const {
  switch (kind()) {
    case Kind::Constant:
    case Kind::Variable: return *this;
    case Kind::Apply: return apply(name(), std::move(x), range());
    case Kind::Sum: {
      Polynomial sum;
      sum.constant = value();
      for (size_t i = 0; i < x.size(); ++i) sum.add(x[i], coefficients()[i]);
      return sum.build();
    }
    case Kind::Product: {
      Expr product = 1;
      for (const Expr& factor : x) product = product * factor;
      return product;
    }
    case Kind::Div: return x[0] / x[1];
    case Kind::Mod: return x[0] % x[1];
    case Kind::Min: return min(x[0], x[1]);
    case Kind::Max: return max(x[0], x[1]);
    case Kind::Select: return select(x[0], x[1], x[2]);
    case Kind::BitAnd: return bit_and(x[0], x[1]);
    case Kind::BitOr: return bit_or(x[0], x[1]);
    case Kind::BitXor: return bit_xor(x[0], x[1]);
    case Kind::Pow2: return pow2(x[0]);
    case Kind::NonNegative: return x[0] >= 0;
    case Kind::IsZero: return equal(x[0], 0);
    case Kind::Not: return !x[0];
    case Kind::And: return all_of(x);
    case Kind::Or: return any_of(x);
  }
  throw InternalError("unknown kind of expression");
}

Sides sides_of(const Expr& expr) {
  const Polynomial whole(expr);
  Polynomial positive;
  Polynomial negative;
  (whole.constant > 0 ? positive : negative).add(whole.constant, whole.constant > 0 ? 1 : -1);
  for (const auto& [factor, coefficient] : whole.terms) {
    if (coefficient > 0) {
      positive.add(factor, coefficient);
    } else {
      negative.add(factor, checked_multiply(coefficient, -1));
    }
  }
  return {positive.build(), negative.build()};
}

Expr substitute(const Expr& expr, const ExprMap<Expr>& replacements) {
  return Rebuilder(&replacements, nullptr)(expr);
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& change) {
  return Rebuilder(nullptr, &change)(expr);
}

Exprs collect(const Expr& expr, Kind kind) {
  Seen seen;
  Exprs found;
  collect_into(expr, kind, seen, found);
  return found;
}

bool contains(const Expr& expr, const Expr& part) {
  Seen seen;
  return search(expr, part, seen);
}

int64_t evaluate(const Expr& expr, const Lookup& lookup) { return Evaluator(lookup)(expr); }

std::string to_string(const Expr& expr) {
  const Exprs& x = expr.operands();
  const auto spell = [](const Expr& operand) { return to_string(operand); };
  switch (expr.kind()) {
    case Kind::Constant: return std::to_string(expr.value());
    case Kind::Variable: return expr.name();
    case Kind::Apply: return text("{}[{}]", expr.name(), join(x, ", ", spell));
    case Kind::Sum: return spell_sum(expr);
    case Kind::Product: return join(x, " * ", enclosed);
    case Kind::Div: return join(x, " // ", enclosed);
    case Kind::Mod: return join(x, " % ", enclosed);
    case Kind::Min: return text("min({})", join(x, ", ", spell));
    case Kind::Max: return text("max({})", join(x, ", ", spell));
    case Kind::Select: return text("{} if {} else {}", enclosed(x[1]), spell(x[0]), enclosed(x[2]));
    case Kind::BitAnd: return join(x, " & ", enclosed);
    case Kind::BitOr: return join(x, " | ", enclosed);
    case Kind::BitXor: return join(x, " ^ ", enclosed);
    case Kind::Pow2: return "1 << " + enclosed(x[0]);
    case Kind::NonNegative: return spell_comparison(x[0], ">=");
    case Kind::IsZero: return spell_comparison(x[0], "==");
    case Kind::Not: return "not " + enclosed(x[0]);
    case Kind::And: return join(x, " and ", enclosed);
    case Kind::Or: return join(x, " or ", enclosed);
  }
  throw InternalError("unknown kind of expression");
}

}  // namespace pavo
