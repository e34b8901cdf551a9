#include "validate/compare.h"

#include <gtest/gtest.h>

#include <cmath>

namespace pavo::validation {
namespace {

runtime::HostTensor rows_of(int64_t length, const std::vector<double>& values,
                            DType dtype = DType::F32) {
  runtime::HostTensor tensor(dtype, {std::ssize(values) / length, length});
  for (size_t i = 0; i < values.size(); ++i)
    tensor.set(i, {static_cast<int64_t>(dtype == DType::I32 ? values[i] : 0), values[i]});
  return tensor;
}

TEST(Compare, AllowsRoundingAndNothingElse) {
  const auto against = [](double a, double b, double c, double d) {
    return difference(rows_of(2, {a, b}), rows_of(2, {c, d}), 0.01);
  };
  EXPECT_EQ(against(1, 0, 1.003, 0.003), std::nullopt);
  EXPECT_EQ(against(1, 0, 1, 0.5), "[0, 1] is 0.5, not 0");
  EXPECT_EQ(against(1, 2, NAN, 2), "[0, 0] is nan, not 1");
  EXPECT_EQ(against(INFINITY, 2, 1, 2), "[0, 0] is 1, not inf");
  EXPECT_EQ(against(1, -1, 1.01, -1.01), " is off by 0.01 of its size overall");
}

TEST(Compare, IsRelativeToTheScaleOfTheReference) {
  EXPECT_NE(difference(rows_of(2, {1e-9, 2e-9}), rows_of(2, {0, 0}), 0.01), std::nullopt);
  EXPECT_EQ(difference(rows_of(2, {1e9, 0}), rows_of(2, {1e9, 1e6}), 0.01), std::nullopt);
}

TEST(Compare, ReadsEveryWidth) {
  for (const DType dtype : {DType::BF16, DType::F16, DType::F8E4M3, DType::I32}) {
    EXPECT_EQ(difference(rows_of(2, {1, 2, 3, 4}, dtype), rows_of(2, {1, 2, 3, 6}, dtype), 0.01),
              "[1, 1] is 6, not 4");
  }
}

}  // namespace
}  // namespace pavo::validation
