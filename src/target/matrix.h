// The tensor-core instructions: shapes, operand layouts and spelling.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "algebra/layout.h"
#include "base/dtype.h"
#include "target/target.h"

namespace pavo {

/// result (m, n) = accumulator + left (m, k) @ right (k, n), summed in F32.
struct MatrixInstruction {
  enum class Family : uint8_t { Warp, Warpgroup, Wave };  ///< mma.sync, wgmma and AMD's MFMA.
  Family family = Family::Warp;
  DType factor = DType::BF16;
  int compute_capability = 0;  ///< The first that has it.
  int threads = 32;
  int m = 0;
  int n = 0;  ///< A warpgroup instruction comes in every multiple of this up to `max_n`.
  int max_n = 0;
  int k = 0;
  Layout left;              ///< Of (m, k), when in registers.
  Layout right;             ///< Of (k, n). A warpgroup reads it from shared memory.
  bool transposes = false;  ///< Whether factors in shared memory may be M- or N-major.
  std::string_view types;   ///< As PTX, or clang's builtin, spells them after the shape.

  /// Of the (m, width) accumulator and result.
  Layout accumulator(int width) const;
};

const std::vector<MatrixInstruction>& matrix_instructions();

/// The index of the target's instruction of this family for factors of this type.
std::optional<int> find_matrix_instruction(const Target& target, MatrixInstruction::Family family,
                                           DType factor);

}  // namespace pavo
