#include "algebra/layout.h"

#include <gtest/gtest.h>

namespace pavo {
namespace {

using Coordinates = std::vector<int64_t>;

const Layout accumulator{
    {{thread_digit(8, 4), register_digit(2, 2)}, {register_digit(2, 1), thread_digit(4, 1)}}};

TEST(Layout, ReadsDigits) {
  EXPECT_EQ(accumulator.registers(), 4);
  EXPECT_EQ(accumulator.coordinates(int64_t{13}, 3), (Coordinates{11, 3}));
  EXPECT_EQ(to_string(accumulator), "(8:t4 2:r2) x (2:r1 4:t1)");
}

TEST(Layout, DroppingAnAxisLeavesCopies) {
  const Layout rows = accumulator.select_axes({0});
  EXPECT_EQ(rows.registers(), 2);
  EXPECT_EQ(rows.coordinates(int64_t{13}, 1), Coordinates{11});
  for (int thread = 0; thread < 64; ++thread) {
    EXPECT_EQ(rows.is_first_holder(thread).is_true(), thread % 4 == 0 && thread < 32) << thread;
  }
}

}  // namespace
}  // namespace pavo
