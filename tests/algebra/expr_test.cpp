#include "algebra/expr.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace pavo {
namespace {

const Expr t = Expr::variable("t", {0, 127});
const Expr n = Expr::variable("n", {1, 1 << 20});
const Expr x = Expr::variable("x");

TEST(Expr, SimplifiesDigits) {
  EXPECT_EQ((4 * t + 3) / 4, t);
  EXPECT_EQ((64 * n + t) % 64, t % 64);
  EXPECT_EQ(t % 32 / 4, t / 4 % 8);
  EXPECT_EQ((t % 4 * 2 + 1) / 8, Expr(0));
  EXPECT_EQ(x / 8 * 8 + x % 8, x);
  EXPECT_EQ((x * n + x % n) / n, x);
  EXPECT_EQ(bit_and(x, 0b11100), x / 4 % 8 * 4);
}

TEST(Expr, UndoesRotationsAndSwizzles) {
  EXPECT_EQ(((x + t) % n - t) % n, x % n);
  EXPECT_EQ(bit_xor(bit_xor(x, t), t), x);
}

TEST(Expr, GivesTheElementsOfAVectorOneMask) {
  EXPECT_EQ(4 * t + 3 < 4 * n, 4 * t < 4 * n);
  EXPECT_NE(4 * t + 3 < n, 4 * t < n);
}

TEST(Expr, DecidesByRange) {
  EXPECT_TRUE((t < 128).is_true());
  EXPECT_FALSE((t < 127).is_constant());
  EXPECT_TRUE((x < 0 && x >= 0).is_false());
  EXPECT_EQ(min(t, 200), t);
}

TEST(Expr, PrintsAsPython) { EXPECT_EQ(to_string((n + 63) / 64 > t), "(n + 63) // 64 >= t + 1"); }

TEST(Expr, ReportsOverflow) {
  EXPECT_THROW(x * (int64_t{1} << 40) * (int64_t{1} << 40), ExprOverflow);
}

/// Builds random expressions and, beside each, its value computed with no simplifier.
class RandomExpressions {
 public:
  struct Sample {
    Expr expr;
    int64_t value = 0;
  };

  explicit RandomExpressions(unsigned seed) : random_(seed) {
    for (const Interval range : {Interval{0, 31}, Interval{-9, 9}, Interval{1, 6}, Interval{}}) {
      const std::string name = "v" + std::to_string(leaves_.size());
      values_[name] = range.bounded() ? pick(range.low, range.high) : pick(-9, 9);
      leaves_.push_back({Expr::variable(name, range), values_[name]});
    }
  }

  int64_t evaluated(const Expr& expr) const {
    return evaluate(expr, [&](const Expr& leaf, const auto&) { return values_.at(leaf.name()); });
  }

  Sample make(int depth) {
    if (depth == 0 || pick(0, 5) == 0) return pick(0, 2) == 0 ? constant() : leaves_[pick(0, 3)];
    const auto [a, i] = make(depth - 1);
    const auto [b, j] = pick(0, 1) == 0 ? constant() : make(depth - 1);
    switch (pick(0, 17)) {
      case 0:
      case 1: return {a + b, i + j};
      case 2: return {a - b, i - j};
      case 3:
      case 4: return {a * b, i * j};
      case 5:
      case 6: return {a / b, floor_div(i, j)};
      case 7:
      case 8: return {a % b, floor_mod(i, j)};
      case 9: return {min(a, b), std::min(i, j)};
      case 10: return {max(a, b), std::max(i, j)};
      case 11: return {bit_and(a, b), i & j};
      case 12: return {bit_or(a, b), i | j};
      case 13: return {bit_xor(a, b), i ^ j};
      case 14: return {a < b, i < j};
      case 15: return {equal(a, b), i == j};
      case 16: return {a && !b, i != 0 && j == 0};
      default: return {select(a > 0 || b, a, b), i > 0 || j != 0 ? i : j};
    }
  }

 private:
  int64_t pick(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  Sample constant() {
    const int64_t value = pick(0, 1) == 0 ? 1 << pick(0, 4) : pick(-8, 12);
    return {value, value};
  }

  std::mt19937 random_;
  std::vector<Sample> leaves_;
  std::map<std::string, int64_t> values_;
};

TEST(Expr, SimplifyingKeepsValuesRangesAndDivisors) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    RandomExpressions random(seed);
    for (int i = 0; i < 40; ++i) {
      const auto [expr, value] = random.make(4);
      ASSERT_EQ(random.evaluated(expr), value) << to_string(expr);
      ASSERT_TRUE(expr.range().low <= value && value <= expr.range().high) << to_string(expr);
      ASSERT_EQ(floor_mod(value, known_divisor(expr)), 0) << to_string(expr);
    }
  }
}

}  // namespace
}  // namespace pavo
