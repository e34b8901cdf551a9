#include "search/estimate.h"

#include <gtest/gtest.h>

#include "front/front.h"
#include "lower/lower.h"

namespace pavo::search {
namespace {

tile::Kernel sample(const std::string& name, const front::Constants& constants = {}) {
  return front::Module::from_file(PAVO_SOURCE_DIR "/examples/kernels/" + name + ".py")
      .build(name, constants);
}

NamedIntegers cube(int64_t size) { return {{"M", size}, {"N", size}, {"K", size}}; }

Estimate estimate_of(const tile::Kernel& kernel, const NamedIntegers& shape) {
  return estimate(kernel, lower(kernel, default_target(), Variant::Aligned).launch,
                  default_target(), shape);
}

TEST(Estimate, LargeTilesWinOnlyWhenThereAreEnoughOfThem) {
  const auto time = [&](int64_t width, int64_t size) {
    return estimate_of(sample("gemm_hopper", {{"BN", width}}), cube(size)).microseconds;
  };
  EXPECT_LT(time(256, 8192), time(128, 8192));
  EXPECT_GT(time(256, 1024), time(128, 1024));
  EXPECT_NEAR(time(256, 8192) / time(256, 4096), 8, 0.5);
}

TEST(Estimate, NamesTheBottleneck) {
  EXPECT_EQ(estimate_of(sample("gemm_hopper"), cube(8192)).bottleneck, "tensor cores");
  EXPECT_EQ(estimate_of(sample("softmax"), {{"M", 1 << 20}, {"N", 1024}}).bottleneck,
            "memory traffic");
}

TEST(Demand, OfAProductIsItsFlopsAndItsTensors) {
  for (const char* name : {"matmul", "gemm_staged", "gemm_hopper"}) {
    const Demand demand = demand_of(sample(name), cube(4096));
    EXPECT_DOUBLE_EQ(demand.flops, 2.0 * 4096 * 4096 * 4096) << name;
    EXPECT_DOUBLE_EQ(demand.bytes, 3 * 2.0 * 4096 * 4096) << name;
  }
}

TEST(Demand, OfCausalAttentionIsAboutHalf) {
  const Demand demand =
      demand_of(sample("attention"), {{"B", 1}, {"SQ", 8192}, {"SK", 8192}, {"H", 1}, {"G", 1}});
  EXPECT_NEAR(demand.flops / (4.0 * 8192 * 8192 * 128), 0.5, 0.02);
}

}  // namespace
}  // namespace pavo::search
