#include <gtest/gtest.h>

#include <map>

#include "ir/tile_queries.h"
#include "lower/layout_choices.h"
#include "lower/work_order.h"

namespace pavo::lowering {
namespace {

TEST(BlockedLayout, GivesEachElementOneFirstHolder) {
  const std::vector<tile::Shape> shapes = {{1},     {7},       {1000},     {64, 32},
                                           {5, 50}, {80, 176}, {3, 1, 24}, {1, 512}};
  for (const tile::Shape& shape : shapes) {
    for (const int threads : {32, 96, 128, 384}) {
      for (int fastest = 0; fastest < static_cast<int>(shape.size()); ++fastest) {
        const Layout layout = blocked_layout(shape, threads, fastest, 8);
        std::map<std::vector<int64_t>, int> holders;
        for (int64_t thread = 0; thread < threads; ++thread) {
          if (!layout.is_first_holder(thread).is_true()) continue;
          for (int64_t reg = 0; reg < layout.registers(); ++reg) {
            const std::vector<int64_t> at = layout.coordinates(thread, reg);
            if (std::equal(at.begin(), at.end(), shape.begin(), std::less{})) {
              ASSERT_EQ(++holders[at], 1) << to_string(layout);
            }
          }
        }
        ASSERT_EQ(holders.size(), tile::element_count(shape)) << to_string(layout);
      }
    }
  }
}

TEST(BlockedLayout, Coalesces) {
  EXPECT_EQ(to_string(blocked_layout({64, 32}, 128, 1, 8)), "(32:t4 2:r8) x (8:r1 4:t1)");
}

TEST(WorkOrder, IsABijectionWithRaggedGroups) {
  for (const int64_t group : {-2, 1, 3, 8, 100}) {
    for (const Exprs& extents : {Exprs{9}, Exprs{7, 5}, Exprs{2, 10, 3}}) {
      const WorkOrder order{extents, group};
      for (int64_t number = 0; number < order.count().value(); ++number) {
        const Exprs position = order.position(number);
        for (size_t axis = 0; axis < extents.size(); ++axis) {
          ASSERT_TRUE(between(0, position[axis], extents[axis]).is_true());
        }
        ASSERT_EQ(order.number(position), Expr(number));
      }
    }
  }
}

TEST(WorkOrder, WalksDownAGroupFirst) {
  const WorkOrder order{{7, 5}, 4};
  EXPECT_EQ(order.position(5), (Exprs{1, 1}));
  EXPECT_EQ(order.position(23), (Exprs{4, 1}));
}

TEST(WorkOrder, BandsRunAcrossLeadingAxes) {
  const WorkOrder order{{3, 2, 5}, 4};
  EXPECT_EQ(order.position(3), (Exprs{1, 1, 0}));
  EXPECT_EQ(order.position(4), (Exprs{0, 0, 1}));
}

}  // namespace
}  // namespace pavo::lowering
