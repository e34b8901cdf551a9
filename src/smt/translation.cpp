#include "smt/translation.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;

bool is_flag(const Expr& expr) {
  return expr.kind() == Kind::Variable && expr.range() == Interval{0, 1};
}

}  // namespace

std::optional<int> bits_needed(const Expr& expr) {
  int64_t largest = 1;
  rewrite(expr, [&](const Expr& part) {
    largest =
        std::max({largest, part.range().high, -std::max(part.range().low, -Interval::infinity)});
    return part;
  });
  // One bit for the sign, and one for a dividend less its remainder.
  const int width = static_cast<int>(std::bit_width(static_cast<uint64_t>(largest))) + 2;
  return width <= 64 ? std::optional(width) : std::nullopt;
}

Translation::Translation(Z3_context z3, Theory theory, int width)
    : z3_(z3),
      theory_(theory),
      width_(width),
      sort_(width > 0 ? Z3_mk_bv_sort(z3, width) : Z3_mk_int_sort(z3)) {}

Translation::Terms Translation::assertions(const Expr& condition) {
  const Z3_ast whole = truth(condition);
  assumptions_.push_back(whole);
  return assumptions_;
}

std::optional<int64_t> Translation::value_of(Z3_model found, const Expr& expr) {
  Z3_ast value = nullptr;
  if (!Z3_model_eval(z3_, found, integer(expr), true, &value)) return std::nullopt;
  if (width_ == 0) {
    int64_t whole = 0;
    return Z3_get_numeral_int64(z3_, value, &whole) ? std::optional(whole) : std::nullopt;
  }
  uint64_t bits = 0;
  if (!Z3_get_numeral_uint64(z3_, value, &bits)) return std::nullopt;
  return static_cast<int64_t>(bits << (64 - width_)) >> (64 - width_);
}

std::optional<Model> Translation::read(Z3_model found) {
  Model model;
  for (const Expr& leaf : leaves_) {
    std::vector<int64_t> arguments;
    for (const Expr& operand : leaf.operands()) {
      const std::optional<int64_t> argument = value_of(found, operand);
      if (!argument) return std::nullopt;
      arguments.push_back(*argument);
    }
    const std::optional<int64_t> value = value_of(found, leaf);
    if (!value) return std::nullopt;
    (leaf.kind() == Kind::Variable ? model.variables[leaf.name()]
                                   : model.functions[leaf.name()][arguments]) = *value;
  }
  return model;
}

Z3_ast Translation::truth(const Expr& expr) {
  if (const auto found = truths_.find(expr); found != truths_.end()) return found->second;
  const Z3_ast term = make_truth(expr);
  return truths_.emplace(expr, term).first->second;
}

Z3_ast Translation::integer(const Expr& expr) {
  if (const auto found = numbers_.find(expr); found != numbers_.end()) return found->second;
  const Z3_ast term = make_integer(expr);
  return numbers_.emplace(expr, term).first->second;
}

Translation::Terms Translation::each(const Expr& expr,
                                     Z3_ast (Translation::*translate)(const Expr&)) {
  Terms terms;
  for (const Expr& operand : expr.operands()) terms.push_back((this->*translate)(operand));
  return terms;
}

Z3_ast Translation::make_truth(const Expr& expr) {
  const Exprs& x = expr.operands();
  if (is_flag(expr)) {
    leaves_.push_back(expr);
    return Z3_mk_const(z3_, symbol(expr.name()), Z3_mk_bool_sort(z3_));
  }
  const Z3_ast zero = number(0);
  switch (expr.kind()) {
    case Kind::NonNegative: return at_most(zero, integer(x[0]));
    case Kind::IsZero:
      return is_flag(x[0]) ? Z3_mk_not(z3_, truth(x[0])) : Z3_mk_eq(z3_, integer(x[0]), zero);
    case Kind::Not: return Z3_mk_not(z3_, truth(x[0]));
    case Kind::And: return Z3_mk_and(z3_, x.size(), each(expr, &Translation::truth).data());
    case Kind::Or: return Z3_mk_or(z3_, x.size(), each(expr, &Translation::truth).data());
    default: return Z3_mk_not(z3_, Z3_mk_eq(z3_, integer(expr), zero));
  }
}

Z3_ast Translation::make_integer(const Expr& expr) {
  if (expr.is_condition() || is_flag(expr)) {
    const Z3_ast condition = truth(expr);
    const Z3_ast one = number(1);
    return Z3_mk_ite(z3_, condition, one, number(0));
  }
  if (expr.kind() == Kind::Select) {
    const Z3_ast condition = truth(expr.operands()[0]);
    const Z3_ast then = integer(expr.operands()[1]);
    return Z3_mk_ite(z3_, condition, then, integer(expr.operands()[2]));
  }
  const Terms x = each(expr, &Translation::integer);
  switch (expr.kind()) {
    case Kind::Constant: return number(expr.value());
    case Kind::Variable:
    case Kind::Apply: return leaf(expr, x);
    case Kind::Sum: return sum(expr, x);
    case Kind::Product: return theory_ == Theory::Linear ? opaque(expr) : product(x);
    case Kind::Div:
    case Kind::Mod: return division(expr, x);
    case Kind::Min: return Z3_mk_ite(z3_, at_most(x[0], x[1]), x[0], x[1]);
    case Kind::Max: return Z3_mk_ite(z3_, at_most(x[0], x[1]), x[1], x[0]);
    case Kind::BitAnd: return width_ > 0 ? Z3_mk_bvand(z3_, x[0], x[1]) : opaque(expr);
    case Kind::BitOr: return width_ > 0 ? Z3_mk_bvor(z3_, x[0], x[1]) : opaque(expr);
    case Kind::BitXor: return width_ > 0 ? Z3_mk_bvxor(z3_, x[0], x[1]) : opaque(expr);
    default: return opaque(expr);
  }
}

Z3_ast Translation::at_most(Z3_ast a, Z3_ast b) {
  return width_ > 0 ? Z3_mk_bvsle(z3_, a, b) : Z3_mk_ge(z3_, b, a);
}

Z3_ast Translation::product(const Terms& factors) {
  if (width_ == 0) return Z3_mk_mul(z3_, factors.size(), factors.data());
  return std::accumulate(factors.begin() + 1, factors.end(), factors[0],
                         [&](Z3_ast a, Z3_ast b) { return Z3_mk_bvmul(z3_, a, b); });
}

Z3_ast Translation::sum(const Expr& expr, Terms terms) {
  for (size_t i = 0; i < terms.size(); ++i) {
    if (expr.coefficients()[i] != 1) terms[i] = product({number(expr.coefficients()[i]), terms[i]});
  }
  if (expr.value() != 0) terms.push_back(number(expr.value()));
  if (width_ == 0 && terms.size() > 1) return Z3_mk_add(z3_, terms.size(), terms.data());
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                         [&](Z3_ast a, Z3_ast b) { return Z3_mk_bvadd(z3_, a, b); });
}

/// Z3's division of integers is Euclid's, which is Python's for a positive divisor.
Z3_ast Translation::division(const Expr& expr, const Terms& x) {
  const Expr& divisor = expr.operands()[1];
  const bool is_quotient = expr.kind() == Kind::Div;
  if (!divisor.is_constant() || divisor.value() <= 0) return opaque(expr);
  if (width_ == 0) return is_quotient ? Z3_mk_div(z3_, x[0], x[1]) : Z3_mk_mod(z3_, x[0], x[1]);
  if (const auto size = static_cast<uint64_t>(divisor.value()); std::has_single_bit(size)) {
    return is_quotient ? Z3_mk_bvashr(z3_, x[0], number(std::countr_zero(size)))
                       : Z3_mk_bvand(z3_, x[0], number(divisor.value() - 1));
  }
  const Z3_ast remainder = Z3_mk_bvsmod(z3_, x[0], x[1]);
  return is_quotient ? Z3_mk_bvsdiv(z3_, Z3_mk_bvsub(z3_, x[0], remainder), x[1]) : remainder;
}

Z3_ast Translation::leaf(const Expr& expr, const Terms& arguments) {
  leaves_.push_back(expr);
  const std::vector<Z3_sort> domain(arguments.size(), sort_);
  const std::string name = expr.name() + (expr.kind() == Kind::Apply ? "()" : "");
  const Z3_func_decl function =
      Z3_mk_func_decl(z3_, symbol(name), domain.size(), domain.data(), sort_);
  return within(Z3_mk_app(z3_, function, arguments.size(), arguments.data()), expr.range());
}

Z3_ast Translation::opaque(const Expr& expr) {
  const Z3_symbol name = symbol(text("%opaque{}", opaque_count_++));
  return within(Z3_mk_const(z3_, name, sort_), expr.range());
}

Z3_ast Translation::within(Z3_ast term, Interval range) {
  if (range.low > -Interval::infinity) assumptions_.push_back(at_most(number(range.low), term));
  if (range.high < Interval::infinity) assumptions_.push_back(at_most(term, number(range.high)));
  return term;
}

}  // namespace pavo::smt
