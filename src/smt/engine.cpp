#include "smt/engine.h"

#include <z3.h>

#include "base/finding.h"
#include "base/text.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;
using Terms = std::vector<Z3_ast>;

/// In Z3's resource units, of which it spends a few million a second.
constexpr unsigned linear_effort = 600'000;
constexpr unsigned nonlinear_effort = 200'000;

/// One condition in Z3's terms.
class Translation {
 public:
  Translation(Z3_context z3, Engine::Products products)
      : z3_(z3), integers_(Z3_mk_int_sort(z3)), products_(products) {}

  /// The condition, and the ranges of its unknowns.
  Terms assertions(const Expr& condition) {
    const Z3_ast whole = truth(condition);
    assumptions_.push_back(whole);
    return assumptions_;
  }

  /// Empty if a value does not fit in 64 bits.
  std::optional<Model> read(Z3_model found) {
    Model model;
    for (const Expr& leaf : leaves_) {
      std::vector<int64_t> values;
      Exprs parts = leaf.operands();
      parts.push_back(leaf);
      for (const Expr& part : parts) {
        Z3_ast value = nullptr;
        if (!Z3_model_eval(z3_, found, integer(part), true, &value) ||
            !Z3_get_numeral_int64(z3_, value, &values.emplace_back())) {
          return std::nullopt;
        }
      }
      const int64_t result = values.back();
      values.pop_back();
      (leaf.kind() == Kind::Variable ? model.variables[leaf.name()]
                                     : model.functions[leaf.name()][values]) = result;
    }
    return model;
  }

 private:
  static bool is_flag(const Expr& expr) {
    return expr.kind() == Kind::Variable && expr.range() == Interval{0, 1};
  }

  Z3_ast number(int64_t value) { return Z3_mk_int64(z3_, value, integers_); }
  Z3_symbol symbol(const std::string& name) { return Z3_mk_string_symbol(z3_, name.c_str()); }

  Z3_ast truth(const Expr& expr) {
    if (const auto found = truths_.find(expr); found != truths_.end()) return found->second;
    const Z3_ast term = make_truth(expr);
    return truths_.emplace(expr, term).first->second;
  }

  Z3_ast integer(const Expr& expr) {
    if (const auto found = numbers_.find(expr); found != numbers_.end()) return found->second;
    const Z3_ast term = make_integer(expr);
    return numbers_.emplace(expr, term).first->second;
  }

  Terms each(const Expr& expr, Z3_ast (Translation::*translate)(const Expr&)) {
    Terms terms;
    for (const Expr& operand : expr.operands()) terms.push_back((this->*translate)(operand));
    return terms;
  }

  Z3_ast make_truth(const Expr& expr) {
    const Exprs& x = expr.operands();
    if (is_flag(expr)) {
      leaves_.push_back(expr);
      return Z3_mk_const(z3_, symbol(expr.name()), Z3_mk_bool_sort(z3_));
    }
    switch (expr.kind()) {
      case Kind::NonNegative: return Z3_mk_ge(z3_, integer(x[0]), number(0));
      case Kind::IsZero:
        return is_flag(x[0]) ? Z3_mk_not(z3_, truth(x[0]))
                             : Z3_mk_eq(z3_, integer(x[0]), number(0));
      case Kind::Not: return Z3_mk_not(z3_, truth(x[0]));
      case Kind::And: return Z3_mk_and(z3_, x.size(), each(expr, &Translation::truth).data());
      case Kind::Or: return Z3_mk_or(z3_, x.size(), each(expr, &Translation::truth).data());
      default: return Z3_mk_not(z3_, Z3_mk_eq(z3_, integer(expr), number(0)));
    }
  }

  Z3_ast make_integer(const Expr& expr) {
    if (expr.is_condition() || is_flag(expr)) {
      return Z3_mk_ite(z3_, truth(expr), number(1), number(0));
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
      case Kind::Product:
        return products_ == Engine::Products::Exact ? Z3_mk_mul(z3_, x.size(), x.data())
                                                    : opaque(expr);
      case Kind::Div:
      case Kind::Mod: return division(expr, x);
      case Kind::Min: return Z3_mk_ite(z3_, Z3_mk_le(z3_, x[0], x[1]), x[0], x[1]);
      case Kind::Max: return Z3_mk_ite(z3_, Z3_mk_le(z3_, x[0], x[1]), x[1], x[0]);
      default: return opaque(expr);
    }
  }

  /// Z3's division is Euclid's, which is Python's for a positive divisor.
  Z3_ast division(const Expr& expr, const Terms& x) {
    const Expr& divisor = expr.operands()[1];
    if (!divisor.is_constant() || divisor.value() <= 0) return opaque(expr);
    return expr.kind() == Kind::Div ? Z3_mk_div(z3_, x[0], x[1]) : Z3_mk_mod(z3_, x[0], x[1]);
  }

  Z3_ast sum(const Expr& expr, Terms terms) {
    for (size_t i = 0; i < terms.size(); ++i) {
      if (expr.coefficients()[i] == 1) continue;
      const Terms factors = {number(expr.coefficients()[i]), terms[i]};
      terms[i] = Z3_mk_mul(z3_, 2, factors.data());
    }
    if (expr.value() != 0) terms.push_back(number(expr.value()));
    return terms.size() == 1 ? terms[0] : Z3_mk_add(z3_, terms.size(), terms.data());
  }

  Z3_ast leaf(const Expr& expr, const Terms& arguments) {
    leaves_.push_back(expr);
    const std::vector<Z3_sort> domain(arguments.size(), integers_);
    const std::string name = expr.name() + (expr.kind() == Kind::Apply ? "()" : "");
    const Z3_func_decl function =
        Z3_mk_func_decl(z3_, symbol(name), domain.size(), domain.data(), integers_);
    return within(Z3_mk_app(z3_, function, arguments.size(), arguments.data()), expr.range());
  }

  Z3_ast opaque(const Expr& expr) {
    const Z3_symbol name = symbol(text("%opaque{}", opaque_count_++));
    return within(Z3_mk_const(z3_, name, integers_), expr.range());
  }

  Z3_ast within(Z3_ast term, Interval range) {
    if (range.low > -Interval::infinity) {
      assumptions_.push_back(Z3_mk_ge(z3_, term, number(range.low)));
    }
    if (range.high < Interval::infinity) {
      assumptions_.push_back(Z3_mk_le(z3_, term, number(range.high)));
    }
    return term;
  }

  Z3_context z3_;
  Z3_sort integers_;
  Engine::Products products_;
  ExprMap<Z3_ast> truths_;
  ExprMap<Z3_ast> numbers_;
  Exprs leaves_;
  Terms assumptions_;
  int opaque_count_ = 0;
};

}  // namespace

struct Engine::State {
  Z3_context z3 = nullptr;
  Z3_solver linear = nullptr;

  Z3_solver make_solver(unsigned effort) const {
    const Z3_solver solver = Z3_mk_simple_solver(z3);
    Z3_solver_inc_ref(z3, solver);
    const Z3_params parameters = Z3_mk_params(z3);
    Z3_params_inc_ref(z3, parameters);
    const auto name = [&](const char* word) { return Z3_mk_string_symbol(z3, word); };
    Z3_params_set_uint(z3, parameters, name("rlimit"), effort);
    // Otherwise each check installs a signal handler of its own.
    Z3_params_set_bool(z3, parameters, name("ctrl_c"), false);
    // Its arithmetic on algebraic numbers can run for minutes within one unit of `rlimit`.
    Z3_params_set_bool(z3, parameters, name("arith.nl.nra"), false);
    Z3_solver_set_params(z3, solver, parameters);
    Z3_params_dec_ref(z3, parameters);
    return solver;
  }

  Outcome check(Z3_solver solver, const Expr& condition, Products products) const {
    Translation translation(z3, products);
    for (const Z3_ast assertion : translation.assertions(condition)) {
      Z3_solver_assert(z3, solver, assertion);
    }
    expect(Z3_get_error_code(z3) == Z3_OK, "Z3 rejected a formula");
    const Z3_lbool result = Z3_solver_check(z3, solver);
    if (Z3_get_error_code(z3) != Z3_OK || result == Z3_L_UNDEF) return {};
    if (result == Z3_L_FALSE) return {Answer::No};

    const Z3_model found = Z3_solver_get_model(z3, solver);
    if (found == nullptr) return {};
    Z3_model_inc_ref(z3, found);
    std::optional<Model> model = translation.read(found);
    Z3_model_dec_ref(z3, found);
    return model ? Outcome{Answer::Yes, std::move(*model)} : Outcome{};
  }
};

Engine::Engine() : state_(std::make_unique<State>()) {
  const Z3_config config = Z3_mk_config();
  state_->z3 = Z3_mk_context(config);
  Z3_del_config(config);
  Z3_set_error_handler(state_->z3, nullptr);
}

Engine::~Engine() {
  if (state_->linear != nullptr) Z3_solver_dec_ref(state_->z3, state_->linear);
  Z3_del_context(state_->z3);
}

Outcome Engine::check(const Expr& condition, Products products) {
  const Z3_context z3 = state_->z3;
  if (products == Products::Exact) {
    const Z3_solver solver = state_->make_solver(nonlinear_effort);
    Outcome outcome = state_->check(solver, condition, products);
    Z3_solver_dec_ref(z3, solver);
    return outcome;
  }
  // A fresh solver costs ten times as much as a typical question.
  if (state_->linear == nullptr) state_->linear = state_->make_solver(linear_effort);
  Z3_solver_push(z3, state_->linear);
  Outcome outcome = state_->check(state_->linear, condition, products);
  Z3_solver_pop(z3, state_->linear, 1);
  if (outcome.answer == Answer::Unknown) {
    // A search that was cut short may leave the solver in a poor state for the next.
    Z3_solver_dec_ref(z3, state_->linear);
    state_->linear = nullptr;
  }
  return outcome;
}

}  // namespace pavo::smt
