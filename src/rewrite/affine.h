// Index arithmetic as a sum of terms, for rewrites that reason about the source and write it back.
//
// With `rows = i * BM + pv.arange(BM)`, the tile `rows[:, None] + 1` is the scalars `i * BM + 1`
// and one line, which runs from 0 to below `BM`.
#pragma once

#include <optional>
#include <vector>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// Terms are alike if they are spelt alike.
class Sum {
 public:
  struct Term {
    Expression atom;
    int64_t times = 0;
  };

  Sum(int64_t constant = 0) : constant(constant) {}
  explicit Sum(const Expression& expression);

  Sum operator+(const Sum& other) const;
  Sum operator-(const Sum& other) const { return *this + other * -1; }
  Sum operator*(int64_t factor) const;
  bool is_zero() const { return terms.empty() && constant == 0; }
  Expression spelt() const;
  /// `this > 0`, with each term on the side where it is positive.
  Expression is_positive() const;

  std::vector<Term> terms;
  int64_t constant = 0;
};

struct Affine {
  struct Line {
    Expression length;
    int64_t times = 0;
  };
  Sum scalars;
  std::vector<Line> lines;

  Affine plus(const Affine& other, int64_t times) const;
  Sum greatest() const;
  Sum least() const;
};

/// Of an integer scalar or tile. Empty if it is no such sum.
std::optional<Affine> affine(const Draft& draft, const Expression& expression);

/// The condition that every one of the results is at most 0, for comparisons joined by `&`. With
/// `negated`, for the opposite of the condition. Empty if it has another form.
std::optional<std::vector<Affine>> as_limits(const Draft& draft, const Expression& condition,
                                             bool negated = false);

}  // namespace pavo::rewriting
