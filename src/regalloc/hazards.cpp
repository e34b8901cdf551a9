#include "regalloc/hazards.h"

namespace pavo::regalloc {

void for_each_hazard(const Liveness& liveness, const std::function<void(const Hazard&)>& visit) {
  using Kind = Hazard::Kind;
  std::vector<Part> reads;  // For each operand, what it reads that is held.
  std::vector<Part> results;
  liveness.walk([&](int block, const Instruction& instruction, Liveness::Moment moment,
                    const PartSet& held) {
    if (moment == Liveness::Moment::Before) {
      reads.clear();
      for (const Operand& each : instruction.operands) {
        const bool is_read = !each.is_write && !each.is_undef;
        reads.push_back({each.value, is_read ? held.of(each.value) & each.components() : 0});
      }
    }
    if (moment != Liveness::Moment::During) return;

    const std::vector<Part> idle =
        instruction.writes_all_lanes ? liveness.held_by_idle_lanes(block) : std::vector<Part>();
    results.clear();
    for (int position = 0; position < instruction.operands.size(); ++position) {
      const Operand& write = instruction.operands[position];
      if (!write.is_write) continue;
      Components copied = 0;
      if (const auto source = write.copy_of)
        copied = reads[*source].components >> instruction.operands[*source].first << write.first;
      visit({Kind::Live, instruction, write, held.parts(), copied});
      if (!results.empty()) visit({Kind::OtherResult, instruction, write, results});
      if (!idle.empty()) visit({Kind::IdleLanes, instruction, write, idle});
      if (write.is_early) {
        std::vector<Part> untied;
        for (int read = 0; read < reads.size(); ++read) {
          if (instruction.operands[read].tied_to != position) untied.push_back(reads[read]);
        }
        visit({Kind::EarlyClobber, instruction, write, untied});
      }
      results.push_back({write.value, write.components()});
    }
  });
}

}  // namespace pavo::regalloc
