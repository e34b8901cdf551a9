#include "smt/solver.h"

#include <gtest/gtest.h>

#include <random>

namespace pavo::smt {
namespace {

constexpr int64_t large = (int64_t{1} << 31) - 1;

Expr dim(const char* name) { return Expr::variable(name, {1, large}); }
Expr natural(const std::string& name, int64_t high = large) {
  return Expr::variable(name, {0, high});
}
Answer ask(const Expr& condition) { return Solver().check(condition).answer; }

TEST(Solver, AssumesRanges) {
  const Expr x = natural("x", 9);
  const Expr f = Expr::apply("f", {x}, {3, 5});
  EXPECT_EQ(ask(x + f > 13 && x < 9), Answer::No);
  Solver solver;
  const Outcome& outcome = solver.check(x + f > 13);
  ASSERT_EQ(outcome.answer, Answer::Yes);
  EXPECT_EQ(outcome.model(x), 9);
  EXPECT_EQ(outcome.model(f), 5);
}

TEST(Solver, FunctionsAgreeOnEqualArguments) {
  const Expr x = natural("x");
  const Expr y = natural("y");
  EXPECT_EQ(ask(x <= y && y <= x && Expr::apply("f", {x}) > Expr::apply("f", {y})), Answer::No);
}

TEST(Solver, FlatOffsetsAreInjectiveAndCanPass32Bits) {
  const Expr n = dim("N");
  const Expr i = natural("i");
  const Expr j = natural("j");
  const Expr k = natural("k");
  const Expr l = natural("l");
  EXPECT_EQ(ask(j < n && l < n && equal(i * n + j, k * n + l) && !equal(i, k)), Answer::No);
  EXPECT_EQ(ask(j < n && i * n + j > large), Answer::Yes);
}

Expr two_items_share_a_tile(bool clip_last_group) {
  const Expr rows = ceil_div(dim("M"), 64);
  const Expr cols = ceil_div(dim("N"), 64);
  const auto tile = [&](const Expr& item) {
    const Expr first = item / (4 * cols) * 4;
    const Expr height = clip_last_group ? min(rows - first, 4) : 4;
    return Exprs{first + item % (4 * cols) % height, item % (4 * cols) / height};
  };
  const Expr a = natural("a", int64_t{1} << 50);
  const Expr b = natural("b", int64_t{1} << 50);
  const Expr collide = equal(tile(a)[0], tile(b)[0]) && equal(tile(a)[1], tile(b)[1]);
  return a < b && b < rows * cols && (collide || tile(b)[0] >= rows || tile(b)[1] >= cols);
}

TEST(Solver, GroupedOrderIsAPermutationOnlyIfTheLastGroupIsClipped) {
  EXPECT_EQ(ask(two_items_share_a_tile(true)), Answer::No);
  EXPECT_EQ(ask(two_items_share_a_tile(false)), Answer::Yes);
}

TEST(Solver, TwoWaysToFindAHeadsGroupAgreeIfGroupsAreWhole) {
  const Expr heads = dim("HQ");
  const Expr groups = dim("HK");
  const Expr h = natural("h");
  const Expr differ =
      groups <= heads && h < heads && !equal(h / (heads / groups), h * groups / heads);
  EXPECT_EQ(ask(differ && equal(heads % groups, 0)), Answer::No);
  EXPECT_EQ(ask(differ), Answer::Yes);
  EXPECT_EQ(ask(h < heads && h * groups / heads >= groups), Answer::No);
}

TEST(Solver, DigitsDetermineAFlatIndex) {
  const Expr b = dim("B");
  const Expr c = dim("C");
  const Expr x = natural("x");
  const Expr y = natural("y");
  const Expr same_high = x < y && equal(x / (b * c), y / (b * c)) && equal(x / c % b, y / c % b);
  EXPECT_EQ(ask(same_high && equal(x % c, y % c)), Answer::No);
  EXPECT_EQ(ask(same_high), Answer::Yes);
}

TEST(Solver, RotationIsInjective) {
  const Expr n = dim("N");
  const Expr a = natural("a");
  const Expr b = natural("b");
  const Expr shift = natural("shift");
  EXPECT_EQ(ask(a < b && b < n && equal((a + shift) % n, (b + shift) % n)), Answer::No);
  EXPECT_EQ(ask(a < b && b <= n && equal((a + shift) % n, (b + shift) % n)), Answer::Yes);
}

TEST(Solver, SwizzlesArePermutations) {
  const Expr row = natural("row", 127);
  const Expr a = natural("a", 63);
  const Expr b = natural("b", 63);
  const auto swizzled = [&](const Expr& column) {
    return bit_xor(column / 8, row % 8) * 8 + column % 8;
  };
  EXPECT_EQ(ask(a < b && equal(swizzled(a), swizzled(b))), Answer::No);
  EXPECT_EQ(ask(a < b && equal(bit_or(a, row), bit_or(b, row))), Answer::Yes);
}

TEST(Solver, AFlatSwizzleUndoesItself) {
  const auto swizzled = [](const Expr& offset) { return bit_xor(offset, bit_and(offset / 8, 56)); };
  const Expr offset = 256 * natural("trip", 63) + natural("thread", 255);
  EXPECT_EQ(ask(!equal(swizzled(swizzled(offset)), offset)), Answer::No);
  EXPECT_EQ(ask(equal(swizzled(offset), 9999)), Answer::Yes);
}

TEST(Solver, GivesUpOnFermatRatherThanAnswerYes) {
  const Expr x = dim("x");
  const Expr y = dim("y");
  const Expr z = dim("z");
  EXPECT_EQ(ask(equal(x * x * x + y * y * y, z * z * z)), Answer::Unknown);
}

Expr random_term(std::mt19937& random, const Exprs& variables, int depth) {
  if (depth == 0) {
    return random() % 4 == 0 ? Expr(static_cast<int>(random() % 9) - 3)
                             : variables[random() % variables.size()];
  }
  const Expr a = random_term(random, variables, depth - 1);
  const Expr b = random_term(random, variables, static_cast<int>(random() % depth));
  const Exprs choices = {a + b,     a - b,         a * b,         a / b,        a % b,
                         min(a, b), bit_xor(a, b), bit_and(a, b), bit_or(a, b), pow2(a % 3)};
  return choices[random() % choices.size()];
}

bool is_satisfiable(const Expr& condition) {
  for (int64_t x = -4; x <= 9; ++x) {
    for (int64_t y = 0; y <= 11; ++y) {
      for (int64_t z = 1; z <= 5; ++z) {
        if (Model{{{"x", x}, {"y", y}, {"z", z}}}(condition) != 0) return true;
      }
    }
  }
  return false;
}

TEST(Solver, AgreesWithEnumeration) {
  const Expr y = Expr::variable("y", {0, 11});
  const Expr z = Expr::variable("z", {1, 5});
  const Exprs variables = {Expr::variable("x", {-4, 9}), y, z, y * z};
  std::mt19937 random(1);
  Solver solver;
  int decided = 0;
  constexpr int rounds = 150;
  for (int round = 0; round < rounds; ++round) {
    const Expr left = random_term(random, variables, 2);
    const Expr right = random_term(random, variables, 1);
    const Expr condition = equal(left, right + 3) && random_term(random, variables, 1) < 9 &&
                           (round % 4 == 0 ? equal(y % z, 0) : 1);
    const bool satisfiable = is_satisfiable(condition);
    const Answer answer = solver.check(condition).answer;
    EXPECT_NE(answer, satisfiable ? Answer::No : Answer::Yes) << to_string(condition);
    decided += answer != Answer::Unknown ? 1 : 0;
  }
  EXPECT_GT(decided, rounds * 9 / 10);
}

}  // namespace
}  // namespace pavo::smt
