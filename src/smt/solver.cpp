#include "smt/solver.h"

#include <algorithm>

#include "base/interruption.h"
#include "smt/engine.h"
#include "smt/lemmas.h"

namespace pavo::smt {
namespace {

bool holds(const Expr& condition, const Model& model) {
  try {
    return model(condition) != 0;
  } catch (const ExprOverflow&) {
    return false;
  }
}

}  // namespace

int64_t Model::operator()(const Expr& expr) const {
  return evaluate(expr, [&](const Expr& leaf, const std::vector<int64_t>& arguments) {
    if (leaf.kind() == Expr::Kind::Variable) {
      if (const auto found = variables.find(leaf.name()); found != variables.end()) {
        return found->second;
      }
    } else if (const auto table = functions.find(leaf.name()); table != functions.end()) {
      if (const auto found = table->second.find(arguments); found != table->second.end()) {
        return found->second;
      }
    }
    return std::min(std::max<int64_t>(0, leaf.range().low), leaf.range().high);
  });
}

struct Solver::State {
  Engine engine;
  ExprMap<Outcome> outcomes;

  /// An abstraction's models may be spurious, so each is tried on the condition itself.
  Outcome ask(const Expr& condition, const Expr& encoding, Theory theory) {
    Outcome outcome = engine.check(encoding, theory);
    if (outcome.answer == Answer::Yes && !holds(condition, outcome.model)) return {};
    return outcome;
  }

  /// Most products have a factor that is a size, so fixing the sizes leaves a linear question.
  Outcome with_small_sizes(const Expr& condition, int64_t size) {
    ExprMap<Expr> values;
    Exprs fixed;
    for (const Expr& variable : collect(condition, Expr::Kind::Variable)) {
      if (variable.range().low != 1 || variable.range().high < size) continue;
      values.emplace(variable, size);
      fixed.push_back(equal(variable, size));
    }
    if (values.empty()) return {};
    return ask(condition, purify(substitute(condition, values)) && all_of(fixed), Theory::Linear);
  }

  /// Tries ever more exact encodings, since the cheap ones settle most questions.
  Outcome decide(const Expr& condition) {
    using enum Theory;
    if (condition.is_false()) return {Answer::No};
    if (holds(condition, {})) return {Answer::Yes};

    const Expr purified = purify(condition);
    Expr encoding = purified && bit_lemmas(purified);
    Outcome outcome = ask(condition, encoding, Linear);
    const auto settles = [&](const Expr& lemmas) {
      if (lemmas.is_true()) return false;
      encoding = encoding && lemmas;
      outcome = ask(condition, encoding, Linear);
      return outcome.answer != Answer::Unknown;
    };
    if (outcome.answer != Answer::Unknown || settles(product_lemmas(purified))) return outcome;
    if (const Expr digits = digit_lemmas(purified); !digits.is_true()) {
      outcome = ask(condition, encoding && digits, Linear);
      if (outcome.answer != Answer::Unknown) return outcome;
    }
    if (has_bit_operations(purified)) {
      outcome = ask(condition, purified, BitVectors);
      if (outcome.answer != Answer::Unknown || settles(exact_bits(purified))) return outcome;
    }
    if (collect(purified, Expr::Kind::Product).empty()) return {};

    // These narrow the search, so only a model means anything.
    for (const int64_t size : {1, 3}) {
      outcome = with_small_sizes(condition, size);
      if (outcome.answer == Answer::Yes) return outcome;
    }
    outcome = ask(condition, encoding && small_factors(purified), Linear);
    if (outcome.answer == Answer::Yes) return outcome;
    const Expr plain = encoding;
    const Expr further = further_products(purified);
    if (!further.is_true() && settles(further && product_lemmas(purified && further)))
      return outcome;
    return ask(condition, plain, Nonlinear);
  }
};

Solver::Solver() : state_(std::make_unique<State>()) {}
Solver::~Solver() = default;

const Outcome& Solver::check(const Expr& condition) {
  check_interruption();
  if (const auto found = state_->outcomes.find(condition); found != state_->outcomes.end()) {
    return found->second;
  }
  Outcome outcome;
  try {
    outcome = state_->decide(condition);
  } catch (const ExprOverflow&) {
    outcome = {};
  }
  return state_->outcomes.emplace(condition, std::move(outcome)).first->second;
}

}  // namespace pavo::smt
