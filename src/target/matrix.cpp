#include "target/matrix.h"

namespace pavo {
namespace {

using Family = MatrixInstruction::Family;

/// Each of NVIDIA's takes 32 bytes of k. A lane holds one 32-bit word of each half of them.
MatrixInstruction row(Family family, DType factor, int capability, std::string_view types) {
  const bool warpgroup = family == Family::Warpgroup;
  const int64_t word = 4 / size_in_bytes(factor);
  MatrixInstruction instruction{.family = family,
                                .factor = factor,
                                .compute_capability = capability,
                                .threads = warpgroup ? 128 : 32,
                                .m = warpgroup ? 64 : 16,
                                .n = 8,
                                .max_n = warpgroup ? 256 : 8,
                                .k = 32 / size_in_bytes(factor),
                                .transposes = warpgroup && size_in_bytes(factor) == 2,
                                .types = types};
  instruction.left.axes = {
      {thread_digit(8, 4), register_digit(2, word)},
      {register_digit(word, 1), thread_digit(4, 1), register_digit(2, 2 * word)}};
  if (warpgroup) {
    instruction.left.axes[0].push_back(thread_digit(4, 32));
  } else {
    instruction.right.axes = {
        {register_digit(word, 1), thread_digit(4, 1), register_digit(2, word)},
        {thread_digit(8, 4)}};
  }
  return instruction;
}

/// v_mfma_f32_16x16x16 and 16x16x32 of CDNA 3, which compute D = A B + C. Lane l holds 8 bytes of
/// row l % 16 of A, the same of a column of B, and 4 rows of column l % 16 of D.
///
/// The emitter passes the right factor as A and the left as B, so D is the result's transpose. A
/// lane then holds 4 neighbours in a row: a vector for a store, and a left factor as it stands.
MatrixInstruction wave_row(DType factor, std::string_view types) {
  const int64_t run = 8 / size_in_bytes(factor);
  const std::vector<Digit> line = {thread_digit(16, 1)};
  const std::vector<Digit> depth = {register_digit(run, 1), thread_digit(4, 16)};
  return {.family = Family::Wave,
          .factor = factor,
          .compute_capability = 94,
          .threads = 64,
          .m = 16,
          .n = 16,
          .max_n = 16,
          .k = static_cast<int>(4 * run),
          .left = {{line, depth}},
          .right = {{depth, line}},
          .types = types};
}

}  // namespace

Layout MatrixInstruction::accumulator(int width) const {
  if (family == Family::Wave)
    return {{{thread_digit(16, 1)}, {register_digit(4, 1), thread_digit(4, 16)}}};
  Layout layout{
      {{thread_digit(8, 4), register_digit(2, 2)}, {register_digit(2, 1), thread_digit(4, 1)}}};
  if (family == Family::Warpgroup) layout.axes[0].push_back(thread_digit(4, 32));
  if (width > 8) layout.axes[1].push_back(register_digit(width / 8, 4));
  return layout;
}

const std::vector<MatrixInstruction>& matrix_instructions() {
  static const std::vector<MatrixInstruction> table = {
      row(Family::Warp, DType::BF16, 80, "row.col.f32.bf16.bf16.f32"),
      row(Family::Warp, DType::F16, 80, "row.col.f32.f16.f16.f32"),
      row(Family::Warp, DType::F8E4M3, 89, "row.col.f32.e4m3.e4m3.f32"),
      row(Family::Warp, DType::F8E5M2, 89, "row.col.f32.e5m2.e5m2.f32"),
      row(Family::Warpgroup, DType::BF16, 90, "f32.bf16.bf16"),
      row(Family::Warpgroup, DType::F16, 90, "f32.f16.f16"),
      row(Family::Warpgroup, DType::F8E4M3, 90, "f32.e4m3.e4m3"),
      row(Family::Warpgroup, DType::F8E5M2, 90, "f32.e5m2.e5m2"),
      wave_row(DType::BF16, "bf16_1k"),
      wave_row(DType::F16, "f16"),
      wave_row(DType::F8E4M3Fnuz, "_fp8_fp8"),
      wave_row(DType::F8E5M2Fnuz, "_bf8_bf8"),
  };
  return table;
}

std::optional<int> find_matrix_instruction(const Target& target, Family family, DType factor) {
  if (family == Family::Warpgroup && !target.has_wgmma) return std::nullopt;
  if ((family == Family::Wave) != (target.vendor == Vendor::Amd)) return std::nullopt;
  const std::vector<MatrixInstruction>& table = matrix_instructions();
  for (int i = 0; i < static_cast<int>(table.size()); ++i) {
    if (table[i].family == family && table[i].factor == factor &&
        table[i].compute_capability <= target.compute_capability) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace pavo
