#include "regalloc/mir_constraints.h"

#include "regalloc/scan.h"

namespace pavo::regalloc::mir {
namespace {

/// It accumulates into its last read, or writes only a part of it.
bool updates_last_read(std::string_view opcode) {
  const bool loads_half = contains(opcode, "_D16") && !contains(opcode, "_FORMAT_") &&
                          !opcode.starts_with("IMAGE_") &&
                          (contains(opcode, "_LOAD_") || opcode.starts_with("DS_READ_"));
  return loads_half || contains(opcode, "_mac_") ||
         starts_with_any(opcode, {"V_FMAC_", "V_MAC_", "V_DOT2C", "V_DOT4C", "V_DOT8C", "V_SMFMAC",
                                  "V_WRITELANE", "SI_SPILL_S32_TO_VGPR", "V_FMA_MIXLO",
                                  "V_FMA_MIXHI", "V_CVT_PK_FP8", "V_CVT_PK_BF8", "V_CVT_SR_FP8",
                                  "V_CVT_SR_BF8", "V_SWAP_B32"});
}

bool updates_first_read(std::string_view opcode) {
  return (opcode.ends_with("_dpp") && !opcode.starts_with("V_CMP")) ||
         (opcode.starts_with("BUFFER_ATOMIC_") && opcode.ends_with("_RTN")) ||
         starts_with_any(opcode, {"V_MOV_B64_DPP", "V_INDIRECT_REG_WRITE"});
}

}  // namespace

std::map<size_t, size_t> ties_of(const Statement& statement) {
  std::map<size_t, size_t> ties;
  std::vector<size_t> reads;
  for (size_t position = 0; position < statement.operands.size(); ++position) {
    const Operand& operand = statement.operands[position];
    if (operand.tied_to) ties[position] = *operand.tied_to;
    if (operand.kind != Operand::Kind::Other && !operand.is_implicit && !operand.is_write)
      reads.push_back(position);
  }
  if (reads.empty()) return ties;
  if (updates_last_read(statement.opcode)) {
    ties.emplace(reads.back(), 0);
  } else if (updates_first_read(statement.opcode)) {
    ties.emplace(reads.front(), 0);
  }
  if (statement.opcode == "V_SWAP_B32") ties.emplace(reads.front(), 1);
  return ties;
}

bool writes_early(std::string_view opcode, int width) {
  if (opcode.starts_with("V_MFMA")) return width > 4 && !contains(opcode, "_mac_");
  return starts_with_any(opcode, {"V_QSAD_", "V_MQSAD_", "STRICT_W"});
}

}  // namespace pavo::regalloc::mir
