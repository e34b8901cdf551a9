// An expression made ready for every launch to evaluate: a short list of steps, without repeats,
// whose variables are positions in an array.
#pragma once

#include <span>
#include <vector>

#include "algebra/expr.h"

namespace pavo::runtime {

class Formula {
 public:
  /// Every variable must have a slot, and there must be no applications.
  Formula(const Expr& expr, const ExprMap<int>& slots);

  /// Goes on in 128 bits where 64 overflow, since strides multiply dims. Throws ExprOverflow beyond
  /// that, or if the result leaves 64.
  int64_t operator()(std::span<const int64_t> slots) const {
    if (steps_.size() > 1) return evaluate(slots.data());
    return steps_[0].kind == Expr::Kind::Variable ? slots[steps_[0].number] : steps_[0].number;
  }

 private:
  /// Combines the results of the earlier steps `a` and `b`.
  struct Step {
    Expr::Kind kind = Expr::Kind::Constant;
    int a = 0;
    int b = 0;
    /// A constant; a variable's slot; the factor of `b` in a sum; the step of a Select's condition.
    int64_t number = 0;
  };

  /// Returns the step that gives `expr`. `known` has the steps so far, by what they give.
  int translate(const Expr& expr, const ExprMap<int>& slots, ExprMap<int>& known);
  int add(Step step);

  int64_t evaluate(const int64_t* slots) const;
  /// Fills in each step's result, and returns false if one overflows.
  template <typename Integer>
  bool run(const int64_t* slots, Integer* results) const;

  std::vector<Step> steps_;
};

}  // namespace pavo::runtime
