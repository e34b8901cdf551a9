#include "smt/solver.h"

#include <algorithm>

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
  Outcome ask(const Expr& condition, const Expr& encoding, Engine::Products products) {
    Outcome outcome = engine.check(encoding, products);
    if (outcome.answer == Answer::Yes && !holds(condition, outcome.model)) return {};
    return outcome;
  }

  /// Tries ever more exact encodings, since the cheap ones settle most questions.
  Outcome decide(const Expr& condition) {
    using enum Engine::Products;
    if (condition.is_false()) return {Answer::No};
    if (holds(condition, {})) return {Answer::Yes};

    const Expr purified = purify(condition);
    Expr encoding = purified && product_lemmas(purified) && bit_lemmas(purified);
    Outcome outcome = ask(condition, encoding, Opaque);
    if (outcome.answer != Answer::Unknown) return outcome;

    if (const Expr bits = exact_bits(purified); !bits.is_true()) {
      encoding = encoding && bits;
      outcome = ask(condition, encoding, Opaque);
      if (outcome.answer != Answer::Unknown) return outcome;
    }
    if (collect(purified, Expr::Kind::Product).empty()) return {};

    // This narrows the search, so only a model means anything.
    outcome = ask(condition, encoding && small_factors(purified), Opaque);
    if (outcome.answer == Answer::Yes) return outcome;
    return ask(condition, encoding, Exact);
  }
};

Solver::Solver() : state_(std::make_unique<State>()) {}
Solver::~Solver() = default;

const Outcome& Solver::check(const Expr& condition) {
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
