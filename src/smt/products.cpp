// Lemmas about products.
#include <algorithm>
#include <numeric>
#include <set>

#include "smt/lemmas.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;

/// A factor that is at most this is taken case by case.
constexpr int64_t most_cases = 32;

Expr without_factor(const Expr& product, size_t position) {
  Exprs rest = product.operands();
  rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(position));
  return product.with_operands(std::move(rest));
}

/// The products in a condition, and those that remain when factors are taken out.
Exprs products_of(const Expr& condition) {
  constexpr size_t most = 128;
  Exprs products = collect(condition, Kind::Product);
  for (size_t next = 0; next < products.size() && products.size() < most; ++next) {
    const Expr product = products[next];
    for (size_t i = 0; i < product.operands().size(); ++i) {
      const Expr rest = without_factor(product, i);
      const bool known = std::find(products.begin(), products.end(), rest) != products.end();
      if (rest.kind() == Kind::Product && !known) products.push_back(rest);
    }
  }
  return products;
}

/// The terms that are multiplied by one factor.
struct Family {
  Expr factor;
  Exprs terms;

  bool has(const Expr& term) const {
    return std::find(terms.begin(), terms.end(), term) != terms.end();
  }
};

std::vector<Family> families_of(const Exprs& products) {
  std::vector<Family> families;
  const auto add = [&](const Expr& factor, const Expr& term) {
    auto family = std::find_if(families.begin(), families.end(),
                               [&](const Family& known) { return known.factor == factor; });
    if (family == families.end()) family = families.insert(family, {factor, {}});
    if (!family->has(term)) family->terms.push_back(term);
  };
  for (const Expr& product : products) {
    for (size_t i = 0; i < product.operands().size(); ++i) {
      const Expr rest = without_factor(product, i);
      add(product.operands()[i], rest);
      add(rest, product.operands()[i]);
    }
  }
  return families;
}

/// Multiplying by a factor that is not negative keeps a value's place among -1, 0 and 1.
Expr keeps_order(const Expr& value, const Expr& factor) {
  const Expr product = value * factor;
  return implies(factor >= 0, all_of({implies(value >= 1, product >= factor),
                                      implies(equal(value, 0), equal(product, 0)),
                                      implies(value <= -1, product <= -factor)}));
}

Expr exact_between(const Expr& term, const Expr& factor, int64_t low, int64_t high) {
  Exprs cases;
  for (int64_t n = low; n <= high; ++n) {
    cases.push_back(implies(equal(term, n), equal(term * factor, factor * n)));
  }
  return all_of(cases);
}

Expr lemmas_of_one(const Expr& term, const Expr& factor) {
  constexpr int64_t moderate = 1 << 16;
  const int64_t cases = term.range().high <= most_cases ? term.range().high : 2;
  Exprs lemmas = {keeps_order(term, factor), exact_between(term, factor, 0, cases),
                  implies(term <= 0 && factor <= 0, term * factor >= 0)};
  if (term.range().high < moderate) {
    lemmas.push_back(implies(factor >= 0, term * factor <= factor * term.range().high));
  }
  return all_of(lemmas);
}

using Multiples = ExprMap<std::set<int64_t>>;

/// The sizes of the coefficients that each product has in a condition.
Multiples multiples_of_products(const Expr& condition) {
  Multiples multiples;
  for (const Expr& sum : collect(condition, Kind::Sum)) {
    for (size_t i = 0; i < sum.operands().size(); ++i) {
      if (sum.operands()[i].kind() != Kind::Product) continue;
      multiples[sum.operands()[i]].insert(std::abs(sum.coefficients()[i]));
    }
  }
  return multiples;
}

/// Compares two terms of a family in each proportion in which their products occur.
Expr lemmas_of_two(const Expr& x, const Expr& y, const Expr& factor, Multiples& multiples) {
  std::set<std::pair<int64_t, int64_t>> proportions = {{1, 1}};
  for (const int64_t a : multiples[x * factor]) {
    for (const int64_t b : multiples[y * factor]) {
      proportions.emplace(a / std::gcd(a, b), b / std::gcd(a, b));
    }
  }
  Exprs lemmas;
  for (const auto& [a, b] : proportions) {
    lemmas.push_back(keeps_order(x * a - y * b, factor));
    // What is left of `y` after `x` whole groups of `a`, or the other way round.
    if (a == b || std::max(a, b) > most_cases) continue;
    lemmas.push_back(
        exact_between(a > b ? y * b - x * a : x * a - y * b, factor, 1, std::max(a, b)));
  }
  return all_of(lemmas);
}

Exprs comparisons_in(const Expr& condition) {
  Exprs comparisons = collect(condition, Kind::NonNegative);
  for (const Expr& equation : collect(condition, Kind::IsZero)) comparisons.push_back(equation);
  return comparisons;
}

/// Multiplies by the family's factor each comparison that has a term in the family, and this many
/// terms outside it.
Expr scaled_comparisons(const Exprs& comparisons, const Family& family, int64_t strangers) {
  Exprs lemmas;
  for (const Expr& comparison : comparisons) {
    const Expr& difference = comparison.operands()[0];
    const Exprs& terms = difference.operands();
    const auto is_stranger = [&](const Expr& term) { return !family.has(term); };
    const auto is_product = [](const Expr& term) { return term.kind() == Kind::Product; };
    if (difference.kind() != Kind::Sum || terms.size() <= strangers) continue;
    if (strangers > 0 && std::any_of(terms.begin(), terms.end(), is_product)) continue;
    if (std::count_if(terms.begin(), terms.end(), is_stranger) == strangers) {
      lemmas.push_back(keeps_order(difference, family.factor));
    }
  }
  return all_of(lemmas);
}

Expr congruence(const Expr& a, const Expr& b) {
  const Exprs& x = a.operands();
  const Exprs& y = b.operands();
  if (x.size() != 2 || y.size() != 2) return 1;
  return implies(
      (equal(x[0], y[0]) && equal(x[1], y[1])) || (equal(x[0], y[1]) && equal(x[1], y[0])),
      equal(a, b));
}

}  // namespace

Expr product_lemmas(const Expr& condition) {
  const Exprs products = products_of(condition);
  if (products.empty()) return 1;
  Multiples multiples = multiples_of_products(condition);
  const Exprs comparisons = comparisons_in(condition);

  Exprs lemmas;
  for (const Family& family : families_of(products)) {
    lemmas.push_back(scaled_comparisons(comparisons, family, 0));
    for (size_t i = 0; i < family.terms.size(); ++i) {
      lemmas.push_back(lemmas_of_one(family.terms[i], family.factor));
      for (size_t j = 0; j < i && family.terms.size() <= most_paired; ++j) {
        lemmas.push_back(lemmas_of_two(family.terms[i], family.terms[j], family.factor, multiples));
      }
    }
  }
  for (size_t i = 0; i < products.size() && products.size() <= most_paired; ++i) {
    for (size_t j = 0; j < i; ++j) lemmas.push_back(congruence(products[i], products[j]));
  }
  return all_of(lemmas);
}

Expr further_products(const Expr& condition) {
  const Exprs comparisons = comparisons_in(condition);
  Exprs lemmas;
  for (const Family& family : families_of(collect(condition, Kind::Product))) {
    lemmas.push_back(scaled_comparisons(comparisons, family, 1));
  }
  const Expr all = all_of(lemmas);
  return products_of(all).size() <= most_paired ? all : 1;
}

Expr small_factors(const Expr& condition) {
  constexpr int64_t low = -1;
  constexpr int64_t high = 8;
  Exprs parts;
  for (const Expr& product : products_of(condition)) {
    Exprs choices;
    for (size_t i = 0; i < product.operands().size(); ++i) {
      const Expr& factor = product.operands()[i];
      choices.push_back(between(low, factor, high + 1));
      parts.push_back(exact_between(factor, without_factor(product, i), low, high));
    }
    parts.push_back(any_of(choices));
  }
  return all_of(parts);
}

}  // namespace pavo::smt
