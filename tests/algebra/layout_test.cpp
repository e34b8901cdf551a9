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

TEST(Layout, ParsesWhatItPrints) {
  EXPECT_EQ(parse_layout(to_string(accumulator)), accumulator);
  EXPECT_EQ(parse_layout("() x (4:r1)")->axes.size(), 2);
  for (const char* bad : {"", "(4:r1", "(4:q1)", "(0:r1)", "(4:r1) (2:t1)", "(4:r1) x"}) {
    EXPECT_FALSE(parse_layout(bad)) << bad;
  }
}

TEST(Layout, SaysWhyItDoesNotFit) {
  const auto fault = [](const char* layout) {
    return layout_fault(*parse_layout(layout), {96}, 96).value_or("");
  };
  EXPECT_EQ(fault("(32:t1 3:t32)"), "");
  EXPECT_EQ(fault("(32:t1 2:r1)"), "it covers 64 of the 96 elements along axis 0");
  EXPECT_EQ(fault("(32:t1 3:r2)"), "its next register digit should have stride 1");
  EXPECT_EQ(fault("(32:t1 4:t16)"), "its thread digit of stride 16 overlaps another");
  EXPECT_EQ(fault("(128:t1)"), "it needs 128 threads, and there are 96");
  EXPECT_EQ(fault("(3:t1 32:r1)"), "its digits within a warp are not powers of two");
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
