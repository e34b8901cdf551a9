// Whether a condition over integers can hold.
//
// The range of a variable or an application is an assumption. Effort is counted in the solver's own
// steps and never by the clock, so the same questions in the same order get the same answers.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "algebra/expr.h"

namespace pavo::smt {

/// Values for variables and for functions at some arguments. All else is as near 0 as its range
/// allows.
struct Model {
  using Table = std::map<std::vector<int64_t>, int64_t>;
  std::map<std::string, int64_t> variables;
  std::map<std::string, Table> functions;

  /// Throws ExprOverflow.
  int64_t operator()(const Expr& expr) const;
};

enum class Answer : uint8_t { No, Yes, Unknown };

struct Outcome {
  Answer answer = Answer::Unknown;
  /// With Yes: the condition has been evaluated in this model, and is true.
  Model model;
};

class Solver {
 public:
  Solver();
  ~Solver();

  /// Outcomes are cached, and live as long as the solver.
  const Outcome& check(const Expr& condition);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pavo::smt
