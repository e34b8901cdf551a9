// Sums over the trips of a loop, in closed form where there is one.
//
//   sum of (t > 0)        for t < n   is  max(n - 1, 0)
//   sum of (t % 2 == 0)   for t < n   is  (n + 1) // 2
//   sum of (flags[t] > 0) for t < n   is  an unknown function of n, with facts to say that it grows
#pragma once

#include <string>
#include <vector>

#include "algebra/expr.h"

namespace pavo::prover {

class Sums {
 public:
  /// See `Symbols::sum`.
  Expr sum(const Expr& term, const Expr& variable, const Expr& count);
  /// What is known of the unknown sums among these applications.
  Exprs facts(const Exprs& applications) const;

 private:
  /// Applied to values for the parameters, then to the count.
  struct Unknown {
    std::string name;
    Expr term;
    Exprs parameters;
    int64_t longest = 0;  ///< The greatest count that means anything.
  };
  struct Stretch {
    Expr variable;
    Expr low;
    Expr high;  ///< Not below `low`.
    int splits = 0;
  };

  Expr over(const Expr& term, const Stretch& stretch);
  std::optional<Expr> by_threshold(const Expr& term, const Stretch& stretch);
  std::optional<Expr> by_period(const Expr& term, const Stretch& stretch);
  Expr unknown(const Expr& term, const Stretch& stretch);
  static Exprs facts_of(const Unknown& sum, const Exprs& applications);

  std::vector<Unknown> unknowns_;
};

/// Whether each value is within the range of the variable that it replaces.
Expr within_ranges(const Exprs& variables, const Exprs& values);
/// The replacements of each variable by its value.
ExprMap<Expr> replacing(const Exprs& variables, const Exprs& values);

/// `slope * variable + rest`, where the rest does not involve the variable and the slope is not 0.
struct Line {
  int64_t slope = 0;
  Expr rest;
};
std::optional<Line> as_line(const Expr& expr, const Expr& variable);

}  // namespace pavo::prover
