// Division, remainder, and the bit operations that reduce to them.
#include <algorithm>
#include <bit>
#include <numeric>

#include "algebra/expr_factory.h"

namespace pavo {
namespace {

using Kind = Expr::Kind;
constexpr int64_t infinity = Interval::infinity;

int64_t magnitude(Interval range) { return std::max(-range.low, range.high); }

Interval quotient_range(Interval a, Interval b) {
  if (b.low <= 0) {
    return a.low >= 0 && b.low == 0 ? Interval{0, a.high} : Interval{-magnitude(a), magnitude(a)};
  }
  return {a.low == -infinity ? -infinity : floor_div(a.low, a.low < 0 ? b.low : b.high),
          a.high == infinity ? infinity : floor_div(a.high, a.high < 0 ? b.high : b.low)};
}

Interval remainder_range(Interval a, Interval b) {
  if (b.low > 0) {
    const int64_t high = b.high == infinity ? infinity : b.high - 1;
    return {0, a.low >= 0 ? std::min(high, a.high) : high};
  }
  if (a.low >= 0 && b.low == 0) return {0, a.high};
  const int64_t reach = std::max(magnitude(a), magnitude(b));
  return {-reach, reach};
}

Expr quotient_node(const Expr& a, const Expr& b) {
  return ExprFactory::node(Kind::Div, {a, b}, quotient_range(a.range(), b.range()));
}

Expr remainder_node(const Expr& a, const Expr& b) {
  return ExprFactory::node(Kind::Mod, {a, b}, remainder_range(a.range(), b.range()));
}

/// The constant divisor of a Div or Mod node of the given kind, or 0.
int64_t constant_divisor(const Expr& expr, Kind kind) {
  return expr.kind() == kind && expr.operands()[1].is_constant() ? expr.operands()[1].value() : 0;
}

/// `expr` as `unit * quotient + remainder` with 0 <= remainder < unit, for a `unit` above 1 that
/// divides `divisor`. The remainder then plays no part in dividing by `divisor`.
struct LowDigit {
  int64_t unit = 1;
  Split parts;
};
std::optional<LowDigit> find_low_digit(const Expr& expr, int64_t divisor) {
  std::vector<int64_t> units;
  for (const int64_t coefficient : expr.coefficients()) {
    units.push_back(std::gcd(coefficient % divisor, divisor));
  }
  std::sort(units.rbegin(), units.rend());
  for (const int64_t unit : units) {
    if (unit == 1) break;
    Split parts = split(expr, unit);
    if (parts.remainder.range().within(0, unit - 1)) return LowDigit{unit, std::move(parts)};
  }
  return std::nullopt;
}

/// `a % divisor`, where a term `x % divisor` of `a` is as good as `x`.
Expr remainder_of_sum(const Expr& a, const Expr& divisor) {
  const Polynomial whole(a);
  Polynomial unwrapped;
  unwrapped.constant = whole.constant;
  bool changed = false;
  for (const auto& [factor, coefficient] : whole.terms) {
    const bool wraps = factor.kind() == Kind::Mod && factor.operands()[1] == divisor;
    unwrapped.add(wraps ? factor.operands()[0] : factor, coefficient);
    changed = changed || wraps;
  }
  return changed ? unwrapped.build() % divisor : remainder_node(a, divisor);
}

Expr divide_by_constant(const Expr& a, int64_t divisor) {
  const auto [whole, rest] = split(a, divisor);
  const Interval range = quotient_range(rest.range(), {divisor, divisor});
  if (range.low == range.high) return whole + range.low;
  if (rest.kind() == Kind::BitXor) {
    // Flipping bits that the division drops changes nothing.
    for (const int side : {0, 1}) {
      if (rest.operands()[side].range().within(0, (divisor & -divisor) - 1)) {
        return whole + rest.operands()[1 - side] / divisor;
      }
    }
  }
  if (const auto digit = find_low_digit(rest, divisor)) {
    return whole + digit->parts.quotient / (divisor / digit->unit);
  }
  if (const int64_t inner = constant_divisor(rest, Kind::Div);
      inner > 0 && inner < infinity / divisor) {
    return whole + rest.operands()[0] / (inner * divisor);
  }
  if (const int64_t period = constant_divisor(rest, Kind::Mod);
      period > 0 && period % divisor == 0) {
    return whole + rest.operands()[0] / divisor % (period / divisor);
  }
  return whole + quotient_node(rest, divisor);
}

Expr remainder_by_constant(const Expr& a, int64_t divisor) {
  const Expr rest = split(a, divisor).remainder;
  const Interval range = quotient_range(rest.range(), {divisor, divisor});
  if (range.low == range.high) return rest - Expr(range.low) * divisor;
  if (known_divisor(rest) % divisor == 0) return 0;
  if (const auto digit = find_low_digit(rest, divisor)) {
    return digit->parts.quotient % (divisor / digit->unit) * digit->unit + digit->parts.remainder;
  }
  if (const int64_t period = constant_divisor(rest, Kind::Mod);
      period > 0 && period % divisor == 0) {
    return rest.operands()[0] % divisor;
  }
  return remainder_of_sum(rest, divisor);
}

/// `term / factor`, if `factor` is the term or one of its factors.
std::optional<Expr> cancel(const Expr& term, const Expr& factor) {
  if (term == factor) return Expr(1);
  if (term.kind() != Kind::Product) return std::nullopt;
  Exprs rest = term.operands();
  const auto found = std::find(rest.begin(), rest.end(), factor);
  if (found == rest.end()) return std::nullopt;
  rest.erase(found);
  return term.with_operands(std::move(rest));
}

/// `a` as `divisor * quotient + remainder`, taking out the terms that have `divisor` as a factor.
Split split_symbolic(const Expr& a, const Expr& divisor) {
  if (a == divisor) return {1, 0};
  const Polynomial whole(a);
  Polynomial quotient;
  Polynomial remainder;
  remainder.constant = whole.constant;
  for (const auto& [factor, coefficient] : whole.terms) {
    if (const auto cancelled = cancel(factor, divisor)) {
      quotient.add(*cancelled, coefficient);
    } else {
      remainder.add(factor, coefficient);
    }
  }
  return {quotient.build(), remainder.build()};
}

bool is_reduced(const Expr& a, const Expr& divisor) {
  if (a.kind() == Kind::Mod && a.operands()[1] == divisor) return true;
  return a.range().low >= 0 && (divisor - a).range().low > 0;
}

/// The interval of all numbers that need no more bits than the operands.
Interval bits_range(Interval a, Interval b) {
  const int64_t reach = std::max(magnitude(a), magnitude(b));
  const bool signless = a.low >= 0 && b.low >= 0;
  if (reach >= int64_t{1} << 62) return {signless ? 0 : -infinity, infinity};
  const auto limit = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(reach) + 1));
  return {signless ? 0 : -limit, limit - 1};
}

/// Whether every set bit of `high` is above every set bit of `low`.
bool lies_above(const Expr& high, const Expr& low) {
  const int64_t divisor = known_divisor(high);
  return divisor == 0 || low.range().within(0, (divisor & -divisor) - 1);
}

bool share_no_bits(const Expr& a, const Expr& b) { return lies_above(a, b) || lies_above(b, a); }

Expr commutative_node(Kind kind, const Expr& a, const Expr& b, Interval range) {
  return ExprFactory::node(kind, precedes(a, b) ? Exprs{a, b} : Exprs{b, a}, range);
}

}  // namespace

int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t floor_mod(int64_t a, int64_t b) {
  if (b == 0) return a;
  if (b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Expr operator/(const Expr& a, const Expr& b) {
  if (b.is(0) || a.is(0)) return 0;
  if (b.is(1)) return a;
  if (a.is_constant() && b.is_constant()) return floor_div(a.value(), b.value());
  if (b.is_constant()) return b.value() > 0 ? divide_by_constant(a, b.value()) : -a / -b;
  if (b.range().low <= 0) return quotient_node(a, b);
  const auto [whole, rest] = split_symbolic(a, b);
  return is_reduced(rest, b) ? whole : whole + quotient_node(rest, b);
}

Expr operator%(const Expr& a, const Expr& b) {
  if (b.is(0)) return a;
  if (b.is(1) || a.is(0)) return 0;
  if (a.is_constant() && b.is_constant()) return floor_mod(a.value(), b.value());
  if (b.is_constant()) return b.value() > 0 ? remainder_by_constant(a, b.value()) : -(-a % -b);
  if (b.range().low <= 0) return remainder_node(a, b);
  const Expr rest = split_symbolic(a, b).remainder;
  return is_reduced(rest, b) ? rest : remainder_of_sum(rest, b);
}

Expr ceil_div(const Expr& a, const Expr& b) {
  return b.is_constant() ? (a + b - 1) / b : (a - 1) / b + 1;
}

Expr bit_and(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return a.value() & b.value();
  if (a.is_constant()) return bit_and(b, a);
  if (a == b || b.is(-1)) return a;
  if (share_no_bits(a, b)) return 0;
  if (b.is_constant() && b.value() > -infinity && b.value() < infinity / 2) {
    // A mask of consecutive ones picks out one digit.
    const int64_t lowest = b.value() & -b.value();
    const int64_t ones = b.value() / lowest;
    if (ones == -1) return a / lowest * lowest;
    if (ones > 0 && (ones & (ones + 1)) == 0) return a / lowest % (ones + 1) * lowest;
  }
  Interval range = bits_range(a.range(), b.range());
  for (const Interval operand : {a.range(), b.range()}) {
    if (operand.low >= 0) range = {0, std::min(range.high, operand.high)};
  }
  return commutative_node(Kind::BitAnd, a, b, range);
}

Expr bit_or(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return a.value() | b.value();
  if (a == b) return a;
  if (share_no_bits(a, b)) return a + b;
  return commutative_node(Kind::BitOr, a, b, bits_range(a.range(), b.range()));
}

Expr bit_xor(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return a.value() ^ b.value();
  if (a == b) return 0;
  for (const auto& [outer, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (outer.kind() != Kind::BitXor) continue;
    if (outer.operands()[0] == other) return outer.operands()[1];
    if (outer.operands()[1] == other) return outer.operands()[0];
  }
  if (share_no_bits(a, b)) return a + b;
  return commutative_node(Kind::BitXor, a, b, bits_range(a.range(), b.range()));
}

Expr pow2(const Expr& exponent) {
  const auto power = [](int64_t n) { return int64_t{1} << std::clamp<int64_t>(n, 0, 62); };
  return ExprFactory::node(Kind::Pow2, {exponent},
                           {power(exponent.range().low), power(exponent.range().high)});
}

}  // namespace pavo
