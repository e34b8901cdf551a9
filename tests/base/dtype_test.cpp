#include "base/dtype.h"

#include <gtest/gtest.h>

#include <cmath>

namespace pavo {
namespace {

TEST(DType, EveryNumberSurvivesARoundTrip) {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F8E4M3, DType::F8E5M2,
                            DType::F8E4M3Fnuz, DType::F8E5M2Fnuz}) {
    for (uint32_t bits = 0; bits < 1U << 8 * size_in_bytes(dtype); ++bits) {
      const float value = decode_float(dtype, bits);
      if (!std::isfinite(value)) continue;
      ASSERT_EQ(encode_float(dtype, value), bits) << name(dtype);
    }
  }
}

TEST(DType, RoundsTiesToEven) {
  EXPECT_EQ(round_to(DType::BF16, 257), 256);
  EXPECT_EQ(round_to(DType::BF16, 259), 260);
  EXPECT_EQ(round_to(DType::F16, 2049), 2048);
  EXPECT_EQ(round_to(DType::F16, 2051), 2052);
  EXPECT_EQ(round_to(DType::F16, 0x1p-25F), 0);
  EXPECT_EQ(round_to(DType::F16, 0x3p-25F), 0x1p-23F);
}

TEST(DType, OverflowsAsTheHardwareDoes) {
  EXPECT_EQ(round_to(DType::F16, 65519), 65504);
  EXPECT_EQ(round_to(DType::F16, 65520), INFINITY);
  EXPECT_EQ(round_to(DType::F8E4M3, 1e9F), 448);
  EXPECT_EQ(round_to(DType::F8E5M2, -INFINITY), -57344);
  EXPECT_TRUE(std::isnan(round_to(DType::F8E4M3, NAN)));
}

TEST(DType, FnuzHasOneZeroAndOneNan) {
  for (const DType dtype : {DType::F8E4M3Fnuz, DType::F8E5M2Fnuz}) {
    EXPECT_EQ(encode_float(dtype, -0.0F), 0);
    EXPECT_EQ(encode_float(dtype, -1e-9F), 0);
    EXPECT_EQ(encode_float(dtype, NAN), 0x80);
    EXPECT_TRUE(std::isnan(decode_float(dtype, 0x80)));
    EXPECT_EQ(decode_float(dtype, 0x40), 1);
  }
  EXPECT_EQ(round_to(DType::F8E4M3Fnuz, INFINITY), 240);
  EXPECT_EQ(round_to(DType::F8E5M2Fnuz, -1e9F), -57344);
}

}  // namespace
}  // namespace pavo
