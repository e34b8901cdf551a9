// Sums and recurrences against the loops that they stand for.
#include <gtest/gtest.h>

#include "smt/solver.h"
#include "verify/recurrence.h"

namespace pavo::prover {
namespace {

const Expr trip = Expr::variable("trip", {0, 1000});
const Expr count = Expr::variable("count", {0, 1001});
const Expr limit = Expr::variable("limit", {-100, 100});
const Expr current = Expr::variable("current");

bool is_closed(const Expr& expr) { return collect(expr, Expr::Kind::Apply).empty(); }

TEST(Sums, MatchTheLoop) {
  const Exprs terms = {3,
                       limit,
                       trip > 0,
                       trip + 2 < limit,
                       equal(trip, limit),
                       equal(3 * trip, limit),
                       equal(limit - 2 * trip, 1),
                       equal(trip % 3, 1) && trip < limit,
                       select(trip < 2 || trip >= limit, 2, 5),
                       max(limit - trip, 0),
                       min(2 * trip, limit),
                       trip * limit,
                       (trip + 1) / 2};
  for (const Expr& term : terms) {
    const Expr sum = Sums().sum(term, trip, count);
    ASSERT_TRUE(is_closed(sum)) << to_string(term);
    for (int64_t bound = -3; bound <= 10; ++bound) {
      int64_t expected = 0;
      for (int64_t n = 0; n <= 14; ++n) {
        const smt::Model at{{{"trip", n}, {"count", n}, {"limit", bound}}};
        ASSERT_EQ(at(sum), expected) << to_string(term) << " for " << n << " and " << bound;
        expected += at(term);
      }
    }
  }
}

TEST(Sums, WithNoClosedFormStillGrowByTheirTerm) {
  const auto flag = [](const Expr& at) { return Expr::apply("flags", {at}) > 0; };
  Sums sums;
  const Expr before = sums.sum(flag(trip), trip, trip);
  const Expr all = sums.sum(flag(trip), trip, count);
  const auto ask = [&](const Expr& condition) {
    const Expr facts = all_of(sums.facts(collect(condition, Expr::Kind::Apply)));
    return smt::Solver().check(condition && facts).answer;
  };
  EXPECT_EQ(ask(trip < count && flag(trip) && all <= before), smt::Answer::No);
  EXPECT_EQ(ask(trip < count && all <= before), smt::Answer::Yes);
}

TEST(Recurrences, MatchTheLoop) {
  const Expr size = max(limit, 1);
  const std::vector<std::pair<Expr, Expr>> loops = {
      {5 % size, select(current + 1 < size, current + 1, 0)},
      {0, select(equal(current + 1, size), 0, current + 1)},
      {7 % ceil_div(size, 4) * 4, select(current + 4 >= size, 0, current + 4)},
      {limit, current + 64},
      {0, select(trip < limit, current + 2, current) - 1},
      {limit, (current + 1) % 3},
      {0, select(equal(current, 2), 0, current + 1)},
      {2, select(equal(current, 2), 0, current + 1)},
      {7, (current * 2 + 1) % 12},
      {1, bit_xor(current, 1)},
      {64, current / 2},
      {limit, 2 * trip},
      {0, select(equal(trip % 2, 0), 1 - current, current)},
  };
  for (const auto& [initial, next] : loops) {
    Sums sums;
    const Recurrence recurrence{initial, current, next, trip};
    const std::optional<Expr> value = value_after(recurrence, count, sums);
    ASSERT_TRUE(value && is_closed(*value)) << to_string(next);
    const Interval range = invariant_range(recurrence);
    for (int64_t bound = -3; bound <= 10; ++bound) {
      int64_t expected = smt::Model{{{"limit", bound}}}(initial);
      for (int64_t n = 0; n <= 14; ++n) {
        const smt::Model at{{{"trip", n}, {"count", n}, {"limit", bound}, {"current", expected}}};
        ASSERT_EQ(at(*value), expected) << to_string(next) << " for " << n << " and " << bound;
        EXPECT_TRUE(range.low <= expected && expected <= range.high) << to_string(next);
        expected = at(next);
      }
    }
  }
}

TEST(Recurrences, WithNoClosedFormKeepTheirSign) {
  Sums sums;
  const Recurrence recurrence{1, current, 3 * current + trip, trip};
  EXPECT_FALSE(value_after(recurrence, count, sums));
  EXPECT_EQ(invariant_range(recurrence), (Interval{1, Interval::infinity}));
}

}  // namespace
}  // namespace pavo::prover
