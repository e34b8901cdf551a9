#include "smt/engine.h"

#include "base/finding.h"
#include "base/interruption.h"
#include "smt/translation.h"

namespace pavo::smt {
namespace {

/// In Z3's resource units, of which it spends a few million a second.
constexpr unsigned linear_effort = 600'000;
constexpr unsigned nonlinear_effort = 200'000;
constexpr unsigned bit_vector_effort = 2'000'000;

}  // namespace

struct Engine::State {
  Z3_context z3 = nullptr;
  Z3_solver linear = nullptr;

  Z3_solver make_solver(Theory theory) const {
    const auto name = [&](const char* word) { return Z3_mk_string_symbol(z3, word); };
    const bool of_bits = theory == Theory::BitVectors;
    const unsigned effort = of_bits                    ? bit_vector_effort
                            : theory == Theory::Linear ? linear_effort
                                                       : nonlinear_effort;
    const Z3_solver solver =
        of_bits ? Z3_mk_solver_for_logic(z3, name("QF_UFBV")) : Z3_mk_simple_solver(z3);
    Z3_solver_inc_ref(z3, solver);
    const Z3_params parameters = Z3_mk_params(z3);
    Z3_params_inc_ref(z3, parameters);
    Z3_params_set_uint(z3, parameters, name("rlimit"), effort);
    // Otherwise each check installs a signal handler of its own.
    Z3_params_set_bool(z3, parameters, name("ctrl_c"), false);
    // Its arithmetic on algebraic numbers can run for minutes within one unit of `rlimit`.
    if (!of_bits) Z3_params_set_bool(z3, parameters, name("arith.nl.nra"), false);
    Z3_solver_set_params(z3, solver, parameters);
    Z3_params_dec_ref(z3, parameters);
    return solver;
  }

  Outcome check(Z3_solver solver, const Expr& condition, Theory theory) const {
    Translation translation(z3, theory, theory == Theory::BitVectors ? *bits_needed(condition) : 0);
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
  const auto unforked = delay_forks();
  const Z3_config config = Z3_mk_config();
  state_->z3 = Z3_mk_context(config);
  Z3_del_config(config);
  Z3_set_error_handler(state_->z3, nullptr);
}

Engine::~Engine() {
  const auto unforked = delay_forks();
  if (state_->linear != nullptr) Z3_solver_dec_ref(state_->z3, state_->linear);
  Z3_del_context(state_->z3);
}

Outcome Engine::check(const Expr& condition, Theory theory) {
  check_interruption();
  const auto unforked = delay_forks();
  const Z3_context z3 = state_->z3;
  if (theory == Theory::BitVectors && !bits_needed(condition)) return {};
  if (theory != Theory::Linear) {
    const Z3_solver solver = state_->make_solver(theory);
    Outcome outcome = state_->check(solver, condition, theory);
    Z3_solver_dec_ref(z3, solver);
    return outcome;
  }
  // A fresh solver costs ten times as much as a typical question.
  if (state_->linear == nullptr) state_->linear = state_->make_solver(theory);
  Z3_solver_push(z3, state_->linear);
  Outcome outcome = state_->check(state_->linear, condition, theory);
  Z3_solver_pop(z3, state_->linear, 1);
  if (outcome.answer == Answer::Unknown) {
    // A search that was cut short may leave the solver in a poor state for the next.
    Z3_solver_dec_ref(z3, state_->linear);
    state_->linear = nullptr;
  }
  return outcome;
}

}  // namespace pavo::smt
