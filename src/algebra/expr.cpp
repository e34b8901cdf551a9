// Nodes, intervals, and the polynomial normal form of sums and products.
#include <algorithm>
#include <array>
#include <numeric>

#include "algebra/expr_factory.h"

namespace pavo {
namespace {

using Kind = Expr::Kind;
constexpr int64_t infinity = Interval::infinity;

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL + 0x632BE59BD9B4E019ULL;
  return hash ^ hash >> 29;
}

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -infinity, infinity));
}

/// A bound that saturated on its wrong side is still a bound, but no longer means "unbounded".
Interval tidy(int64_t low, int64_t high) {
  return {std::min(low, infinity - 1), std::max(high, -infinity + 1)};
}

Exprs factors_of(const Expr& term) {
  return term.kind() == Kind::Product ? term.operands() : Exprs{term};
}

Expr multiply_terms(const Expr& a, const Expr& b) {
  Exprs factors = factors_of(a);
  for (const Expr& factor : factors_of(b)) factors.push_back(factor);
  std::sort(factors.begin(), factors.end(), precedes);
  Interval range{1, 1};
  for (const Expr& factor : factors) range = range * factor.range();
  return ExprFactory::node(Kind::Product, std::move(factors), range);
}

std::vector<Polynomial::Term> merged(std::vector<Polynomial::Term> terms) {
  std::sort(terms.begin(), terms.end(),
            [](const auto& a, const auto& b) { return precedes(a.factor, b.factor); });
  std::vector<Polynomial::Term> result;
  for (Polynomial::Term& term : terms) {
    if (!result.empty() && result.back().factor == term.factor) {
      result.back().coefficient = checked_add(result.back().coefficient, term.coefficient);
    } else {
      result.push_back(std::move(term));
    }
  }
  std::erase_if(result, [](const auto& term) { return term.coefficient == 0; });
  return result;
}

/// Rewrites one `k * c * (x // c) + k * (x % c)` as `k * x`, or one
/// `k * c * (x // c % d) + k * (x % c)` as `k * (x % (c * d))`, if there is one.
bool join_digits(Polynomial& sum) {
  const auto radix = [](const Expr& x) {
    return x.kind() == Kind::Mod && x.operands()[1].is_constant() ? x.operands()[1].value() : 0;
  };
  for (Polynomial::Term& low : sum.terms) {
    const int64_t unit = radix(low.factor);
    if (unit <= 0) continue;
    for (Polynomial::Term& high : sum.terms) {
      if (high.coefficient != static_cast<__int128>(low.coefficient) * unit) continue;
      const int64_t period = radix(high.factor);
      if (period >= infinity / unit) continue;
      const Expr& quotient = period > 0 ? high.factor.operands()[0] : high.factor;
      const Expr number = low.factor.operands()[0];
      if (quotient.kind() != Kind::Div || !(quotient == number / unit)) continue;
      const Expr whole = period > 0 ? number % (unit * period) : number;
      if (period > 0 && whole.kind() != Kind::Mod) continue;
      const int64_t coefficient = low.coefficient;
      low.coefficient = 0;
      high.coefficient = 0;
      sum.add(whole, coefficient);
      return true;
    }
  }
  return false;
}

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) throw ExprOverflow();
  return result;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw ExprOverflow();
  return result;
}

Interval operator+(Interval a, Interval b) {
  const bool no_floor = a.low <= -infinity || b.low <= -infinity;
  const bool no_ceiling = a.high == infinity || b.high == infinity;
  return tidy(no_floor ? -infinity : saturate(static_cast<__int128>(a.low) + b.low),
              no_ceiling ? infinity : saturate(static_cast<__int128>(a.high) + b.high));
}

Interval operator*(Interval a, Interval b) {
  const auto corner = [](int64_t x, int64_t y) { return saturate(static_cast<__int128>(x) * y); };
  const auto [low, high] = std::minmax(
      {corner(a.low, b.low), corner(a.low, b.high), corner(a.high, b.low), corner(a.high, b.high)});
  return tidy(low, high);
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Expr ExprFactory::make(Kind kind, int64_t value, std::string name, Exprs operands,
                       std::vector<int64_t> coefficients, Interval range) {
  uint64_t hash = mix(static_cast<uint64_t>(kind), value);
  for (const char letter : name) hash = mix(hash, letter);
  for (const Expr& operand : operands) hash = mix(hash, operand.hash());
  for (const int64_t coefficient : coefficients) hash = mix(hash, coefficient);
  return Expr(std::make_shared<const Expr::Node>(Expr::Node{
      kind, value, std::move(name), std::move(operands), std::move(coefficients), range, hash}));
}

Expr ExprFactory::node(Kind kind, Exprs operands, Interval range) {
  if (range.low == range.high) return range.low;
  return make(kind, 0, {}, std::move(operands), {}, range);
}

Expr::Expr(int64_t value) {
  const auto constant = [](int64_t number) {
    return ExprFactory::make(Kind::Constant, number, {}, {}, {},
                             tidy(std::max(number, -infinity), number))
        .node_;
  };
  // Most constants are small, and sharing them saves most allocations.
  static const auto small = [&] {
    std::array<std::shared_ptr<const Node>, 260> nodes;
    for (int i = 0; i < static_cast<int>(nodes.size()); ++i) nodes[i] = constant(i - 1);
    return nodes;
  }();
  const bool is_small = value >= -1 && value < static_cast<int64_t>(small.size()) - 1;
  node_ = is_small ? small[value + 1] : constant(value);
}

Expr Expr::variable(std::string name, Interval range) {
  return ExprFactory::make(Kind::Variable, 0, std::move(name), {}, {}, range);
}

Expr Expr::apply(std::string name, Exprs arguments, Interval range) {
  return ExprFactory::make(Kind::Apply, 0, std::move(name), std::move(arguments), {}, range);
}

bool Expr::operator==(const Expr& other) const {
  if (node_ == other.node_) return true;
  return hash() == other.hash() && kind() == other.kind() && value() == other.value() &&
         name() == other.name() && coefficients() == other.coefficients() &&
         operands() == other.operands();
}

// Two distinct expressions with one hash merely go unsorted, which costs a simplification.
bool precedes(const Expr& a, const Expr& b) { return a.hash() < b.hash(); }

void Polynomial::add(const Expr& expr, int64_t coefficient) {
  if (expr.kind() != Kind::Constant && expr.kind() != Kind::Sum) {
    terms.push_back({expr, coefficient});
    return;
  }
  constant = checked_add(constant, checked_multiply(expr.value(), coefficient));
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    terms.push_back({expr.operands()[i], checked_multiply(expr.coefficients()[i], coefficient)});
  }
}

Expr Polynomial::build() const {
  Polynomial sum;
  sum.constant = constant;
  sum.terms = merged(terms);
  while (join_digits(sum)) sum.terms = merged(std::move(sum.terms));
  if (sum.terms.empty()) return sum.constant;
  if (sum.terms.size() == 1 && sum.constant == 0 && sum.terms[0].coefficient == 1) {
    return sum.terms[0].factor;
  }
  Exprs operands;
  std::vector<int64_t> coefficients;
  Interval range{sum.constant, sum.constant};
  for (Term& term : sum.terms) {
    range = range + term.factor.range() * Interval{term.coefficient, term.coefficient};
    operands.push_back(std::move(term.factor));
    coefficients.push_back(term.coefficient);
  }
  return ExprFactory::make(Kind::Sum, sum.constant, {}, std::move(operands),
                           std::move(coefficients), range);
}

Split split(const Expr& expr, int64_t unit) {
  const Polynomial whole(expr);
  Polynomial quotient;
  Polynomial remainder;
  quotient.constant = floor_div(whole.constant, unit);
  remainder.constant = floor_mod(whole.constant, unit);
  for (const auto& [factor, coefficient] : whole.terms) {
    if (coefficient % unit == 0) {
      quotient.terms.push_back({factor, coefficient / unit});
    } else {
      remainder.terms.push_back({factor, coefficient});
    }
  }
  return {quotient.build(), remainder.build()};
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  Polynomial sum(a);
  sum.add(b, 1);
  return sum.build();
}

Expr operator-(const Expr& a, const Expr& b) {
  if (b.is(0)) return a;
  Polynomial difference(a);
  difference.add(b, -1);
  return difference.build();
}

Expr operator-(const Expr& a) { return Expr(0) - a; }

Expr operator*(const Expr& a, const Expr& b) {
  if (a.is(1)) return b;
  if (b.is(1)) return a;
  const Polynomial left(a);
  const Polynomial right(b);
  // A product of long sums stays a product, since expanding repeatedly takes exponential space.
  constexpr size_t most_terms = 256;
  if (left.terms.size() * right.terms.size() > most_terms) {
    return ExprFactory::node(Kind::Product, precedes(a, b) ? Exprs{a, b} : Exprs{b, a},
                             a.range() * b.range());
  }
  Polynomial product;
  product.add(b, left.constant);
  for (const auto& [factor, coefficient] : left.terms) {
    product.add(factor, checked_multiply(coefficient, right.constant));
    for (const auto& [other, other_coefficient] : right.terms) {
      product.add(multiply_terms(factor, other), checked_multiply(coefficient, other_coefficient));
    }
  }
  return product.build();
}

int64_t known_divisor(const Expr& expr) {
  const Exprs& operands = expr.operands();
  const auto magnitude = [](int64_t value) { return value < -infinity ? 1 : std::abs(value); };
  const auto times = [&](int64_t a, int64_t b) {
    int64_t product = 0;
    return magnitude(__builtin_mul_overflow(a, b, &product) ? a : product);
  };
  switch (expr.kind()) {
    case Kind::Constant:
    case Kind::Sum: {
      int64_t divisor = magnitude(expr.value());
      for (size_t i = 0; i < operands.size() && divisor != 1; ++i) {
        divisor = std::gcd(divisor, times(expr.coefficients()[i], known_divisor(operands[i])));
      }
      return divisor;
    }
    case Kind::Product: {
      int64_t divisor = 1;
      for (const Expr& factor : operands) divisor = times(divisor, known_divisor(factor));
      return divisor;
    }
    case Kind::Mod:
    case Kind::Min:
    case Kind::Max: return std::gcd(known_divisor(operands[0]), known_divisor(operands[1]));
    case Kind::Select: return std::gcd(known_divisor(operands[1]), known_divisor(operands[2]));
    default: return 1;
  }
}

}  // namespace pavo
