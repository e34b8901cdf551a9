// What the files that simplify expressions share. Not for use outside this folder.
#pragma once

#include "algebra/expr.h"

namespace pavo {

struct ExprFactory {
  /// A node exactly as given, with no simplification. If its range is one value, that constant.
  static Expr node(Expr::Kind kind, Exprs operands, Interval range);
  static Expr make(Expr::Kind kind, int64_t value, std::string name, Exprs operands,
                   std::vector<int64_t> coefficients, Interval range);
};

/// The total order in which commutative operands are kept.
bool precedes(const Expr& a, const Expr& b);

/// An expression as a constant plus multiples of terms, none of them a sum or a constant.
struct Polynomial {
  struct Term {
    Expr factor;
    int64_t coefficient = 0;
  };
  int64_t constant = 0;
  std::vector<Term> terms;

  Polynomial() = default;
  explicit Polynomial(const Expr& expr) { add(expr, 1); }
  void add(const Expr& expr, int64_t coefficient);
  Expr build() const;
};

/// `expr` as `unit * quotient + remainder`, where the remainder has every term that `unit` does not
/// divide and a constant in [0, unit).
struct Split {
  Expr quotient;
  Expr remainder;
};
Split split(const Expr& expr, int64_t unit);

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval hull(Interval a, Interval b);

}  // namespace pavo
