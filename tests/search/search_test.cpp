// The parts of a search. tests/python runs whole ones.
#include <gtest/gtest.h>

#include <cmath>

#include "lower/lower.h"
#include "search/choices.h"
#include "search/compare.h"
#include "search/estimate.h"

namespace pavo::search {
namespace {

using front::Constants;

std::string source_with(const std::string& parameters) {
  return "import pavo as pv\r\nWIDE = 8\r\n@pv.kernel\r\ndef k(é: pv.In[pv.f32, 1], " + parameters +
         "):\r\n    for i in pv.grid(1):\r\n        pass\r\n";
}

TEST(Choices, NearestComeFirstAndFixedOnesStay) {
  const Contract contract =
      front::Module::from_text(
          "k.py", source_with("A: pv.Const[1, 2] = 2, B: pv.Const[3, 4] = 3, C: pv.Const = 5"))
          .build("k")
          .contract;
  const auto with = [](int a, int b) { return Constants{{"A", a}, {"B", b}, {"C", 5}}; };
  EXPECT_EQ(enumerate_choices(contract, {}),
            (std::vector{with(2, 3), with(1, 3), with(2, 4), with(1, 4)}));
  EXPECT_EQ(enumerate_choices(contract, {{"A", 2}}), (std::vector{with(2, 3), with(2, 4)}));
}

TEST(Choices, OnlyTheDefaultsThatChangeAreRewritten) {
  const auto module = front::Module::from_text(
      "k.py", source_with("A: pv.Const = 2 * WIDE, B: pv.Const = WIDE, C: pv.Const = True"));
  EXPECT_EQ(with_defaults(module, "k", {{"A", 1024}, {"B", 8}, {"C", 0}}),
            source_with("A: pv.Const = 1024, B: pv.Const = WIDE, C: pv.Const = False"));
}

TEST(Compare, AllowsRoundingAndNothingElse) {
  const auto pair = [](double first, double second) {
    runtime::HostTensor tensor(DType::F32, {1, 2});
    tensor.set(0, {.real = first});
    tensor.set(1, {.real = second});
    return tensor;
  };
  EXPECT_EQ(first_difference(pair(1, 0), pair(1.005, 0.005), 0.01), std::nullopt);
  EXPECT_EQ(first_difference(pair(1, 0), pair(1, 0.5), 0.01), "[0, 1] is 0.5, not 0");
  EXPECT_EQ(first_difference(pair(1, 2), pair(NAN, 2), 0.01), "[0, 0] is nan, not 1");
  EXPECT_EQ(first_difference(pair(INFINITY, 2), pair(1, 2), 0.01), "[0, 0] is 1, not inf");
}

TEST(Estimate, LargeTilesWinOnlyWhenThereAreEnoughOfThem) {
  const auto module = front::Module::from_file(PAVO_SOURCE_DIR "/examples/kernels/gemm_hopper.py");
  const auto time = [&](int64_t width, int64_t size) {
    const tile::Kernel kernel = module.build("gemm_hopper", {{"BN", width}});
    return estimate_microseconds(kernel, lower(kernel, default_target(), Variant::Aligned).launch,
                                 default_target(), {{"M", size}, {"N", size}, {"K", size}});
  };
  EXPECT_LT(time(256, 8192), time(128, 8192));
  EXPECT_GT(time(256, 1024), time(128, 1024));
  EXPECT_NEAR(time(256, 8192) / time(256, 4096), 8, 0.5);
}

}  // namespace
}  // namespace pavo::search
