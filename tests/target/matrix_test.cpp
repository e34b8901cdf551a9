#include "target/matrix.h"

#include <gtest/gtest.h>

#include "target/descriptor.h"

namespace pavo {
namespace {

using Family = MatrixInstruction::Family;
using Coordinates = std::vector<int64_t>;

const MatrixInstruction& find(Family family, DType factor) {
  return matrix_instructions()[find_matrix_instruction(default_target(), family, factor).value()];
}

TEST(Matrix, WgmmaAccumulatorIsAsMeasuredOnHardware) {
  const Layout layout = find(Family::Warpgroup, DType::BF16).accumulator(176);
  ASSERT_EQ(layout.registers(), 88);
  for (int64_t thread = 0; thread < 128; ++thread) {
    const int64_t lane = thread % 32;
    for (int64_t i = 0; i < 88; ++i) {
      ASSERT_EQ(layout.coordinates(thread, i),
                (Coordinates{16 * (thread / 32) + lane / 4 + 8 * (i / 2 % 2),
                             8 * (i / 4) + 2 * (lane % 4) + i % 2}));
    }
  }
}

TEST(Matrix, AnAccumulatorIsTheNextLeftFactor) {
  for (const Family family : {Family::Warp, Family::Warpgroup}) {
    const MatrixInstruction& instruction = find(family, DType::F16);
    for (int64_t thread = 0; thread < instruction.threads; ++thread) {
      for (int64_t i = 0; i < 8; ++i) {
        ASSERT_EQ(instruction.accumulator(16).coordinates(thread, i),
                  instruction.left.coordinates(thread, i));
      }
    }
  }
}

// The formulas are those of AMD's Matrix Instruction Calculator for CDNA 3. The left factor is
// passed as B, the right as A, and the result is D transposed.
TEST(Matrix, MfmaLanesAreAsAmdDocumentsThem) {
  for (const DType factor : {DType::BF16, DType::F16, DType::F8E4M3Fnuz, DType::F8E5M2Fnuz}) {
    const auto index = find_matrix_instruction(target_named("gfx942"), Family::Wave, factor);
    const MatrixInstruction& instruction = matrix_instructions()[index.value()];
    const int64_t run = is_fp8(factor) ? 8 : 4;
    ASSERT_EQ(instruction.k, 4 * run);
    for (int64_t line = 0; line < 16; ++line) {
      for (int64_t k = 0; k < instruction.k; ++k) {
        const int64_t lane = 16 * (k / run) + line;
        ASSERT_EQ(instruction.left.coordinates(lane, k % run), (Coordinates{line, k}));
        ASSERT_EQ(instruction.right.coordinates(lane, k % run), (Coordinates{k, line}));
      }
      for (int64_t i = 0; i < 16; ++i) {
        ASSERT_EQ(instruction.accumulator(16).coordinates(16 * (i / 4) + line, i % 4),
                  (Coordinates{line, i}));
      }
    }
  }
}

TEST(Matrix, NoVendorHasTheOthersInstructions) {
  EXPECT_FALSE(find_matrix_instruction(target_named("gfx942"), Family::Warp, DType::BF16));
  EXPECT_FALSE(find_matrix_instruction(target_named("gfx942"), Family::Wave, DType::F8E4M3));
  EXPECT_FALSE(find_matrix_instruction(default_target(), Family::Wave, DType::BF16));
}

TEST(Matrix, AmpereHasNeitherWgmmaNorFp8) {
  const Target& ampere = target_named("sm_80");
  EXPECT_TRUE(find_matrix_instruction(ampere, Family::Warp, DType::BF16));
  EXPECT_FALSE(find_matrix_instruction(ampere, Family::Warp, DType::F8E4M3));
  EXPECT_FALSE(find_matrix_instruction(ampere, Family::Warpgroup, DType::BF16));
}

TEST(Descriptor, EncodesAndAddresses) {
  const MatrixDescriptor descriptor{
      .start = 2048, .leading = 16384, .stride = 1024, .swizzle = 128};
  EXPECT_EQ(descriptor.encode(), 0x4000'0040'0400'0080ULL);
  const MatrixDescriptor decoded = MatrixDescriptor::decode(descriptor.encode());
  EXPECT_EQ(decoded.address(9, 8, 2, false), 2048 + 9 * 128 + (1 ^ 1) * 16);
  EXPECT_EQ(decoded.address(65, 10, 2, true), 2048 + 16384 + 10 * 128 + (0 ^ 2) * 16 + 2);
}

}  // namespace
}  // namespace pavo
