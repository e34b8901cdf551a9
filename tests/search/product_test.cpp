#include "search/product.h"

#include <gtest/gtest.h>

#include <vector>

namespace pavo::search {
namespace {

enum Tiling : uint8_t { Large, LargeAlone, Turns, Small, Thin };
const std::vector<ProductTiling> tilings = {{128, 256, 128, false, 2, 1},
                                            {128, 256, 128},
                                            {128, 128, 128, true},
                                            {64, 128, 128},
                                            {64, 64, 256}};

ProductPlan plan(int64_t m, int64_t n, int64_t k, bool may_split = true) {
  return choose_product(tilings, {.m = m, .n = n, .k_bytes = 2 * k, .may_split = may_split}, 132);
}

TEST(Product, TileSuitsTheShape) {
  EXPECT_EQ(plan(8192, 8192, 8192).tiling, Large);
  EXPECT_EQ(plan(2048, 2048, 2048).tiling, LargeAlone);
  EXPECT_EQ(plan(8192, 8192, 128).tiling, Turns);
  EXPECT_EQ(plan(1024, 1024, 1024).tiling, Small);
  EXPECT_EQ(plan(1, 8192, 4096).tiling, Thin);
}

TEST(Product, OnlyFewLongSumsAreSplit) {
  EXPECT_GT(plan(128, 128, 65536).parts, 1);
  EXPECT_EQ(plan(128, 128, 65536, false).parts, 1);
  EXPECT_EQ(plan(128, 128, 512).parts, 1);
  EXPECT_EQ(plan(4096, 4096, 65536).parts, 1);
}

TEST(Product, PartsCoverKAndNoneIsEmpty) {
  for (const int64_t m : {1, 100, 700, 2'147'483'647}) {
    for (int64_t k = 1; k < 2'147'483'647; k = k * 3 + 1) {
      const ProductPlan chosen = plan(m, m, k);
      const int64_t share = chosen.steps * tilings[chosen.tiling].depth_bytes / 2;
      EXPECT_LT((chosen.parts - 1) * share, k);
      EXPECT_GE(chosen.parts * share, k);
    }
  }
}

}  // namespace
}  // namespace pavo::search
