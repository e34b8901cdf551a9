// The sums inside one element, as families of terms.
//
// After a GEMM's loop, the accumulator at (m, n) is one sum, over k, with one family:
//
//   for t in range(steps), c in range(32), if 32 * t + c < K:   {m, n, k = 32 * t + c}
//
// Maxima and minima take the same form.
#pragma once

#include "verify/data/content.h"

namespace pavo::prover::data {

/// While a loop is being solved, what its carried value already holds.
struct Hole {
  enum class Part : uint8_t { Terms, Beside, Nested };
  Part part = Part::Terms;
  /// A placeholder whose arguments say which element and moment are meant.
  Expr carried;
  bool operator==(const Hole&) const = default;
};

/// Something that exists once for each value of the binders that meets the guard. The guard implies
/// the binders' bounds.
struct Repeated {
  Binders binders;
  Expr guard = 1;
  std::optional<Hole> hole;
};

struct Family : Repeated {
  /// Of a hole: what the terms that it stands for have gained.
  Fields fields;
  /// The fields consumed by the reductions and loops through which these terms entered the sum.
  FieldSet through;
};

struct Sum : Repeated {
  Function function = Function::Add;
  /// The fields that its merges consume or mix.
  FieldSet over;
  std::vector<Family> families;

  bool has_hole() const;
  /// Whether it is more than an elementwise `x + y`.
  bool reduces() const { return !over.empty() || has_hole(); }
};

struct Sums {
  /// Where its guard holds the element is this sum, and further terms merge into it. There is at
  /// most one for each function, with no binders. Where none holds the element is a single term.
  std::vector<Sum> open;
  /// Finished sums that are still outermost, such as a divisor.
  std::vector<Sum> beside;
  /// The sums inside the terms of the others.
  std::vector<Sum> nested;

  const Sum* open_sum(Function function) const;
  size_t size() const;
};

Sums substitute(const Sums& sums, const Assignment& values);
Family substitute(const Family& family, const Assignment& values);
Sum substitute(const Sum& sum, const Assignment& values);
Sums with_fresh_binders(Symbols& symbols, const Sums& sums);
Sums choose(const Expr& test, const Sums& then, const Sums& otherwise);

/// Keeps each only where the condition holds.
template <typename Item>
void restrict(std::vector<Item>& items, const Expr& condition) {
  for (Item& item : items) item.guard = item.guard && condition;
  std::erase_if(items, [](const Item& item) { return item.guard.is_false(); });
}

/// Makes one of each for every value of the binder.
template <typename Item>
void repeat(std::vector<Item>& items, const Binder& binder) {
  for (Item& item : items) item.binders.insert(item.binders.begin(), binder);
  restrict(items, in_bounds({binder}));
}

template <typename Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

/// Gives the terms those fields of a factor that they lack.
void gain(Family& family, const Fields& factor);

}  // namespace pavo::prover::data
