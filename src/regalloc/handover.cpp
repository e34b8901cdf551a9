#include "regalloc/handover.h"

#include <algorithm>
#include <utility>

#include "regalloc/liveness.h"

namespace pavo::regalloc {
namespace {

std::vector<int> limits_of_blocks(const std::vector<Block>& blocks) {
  std::vector<int> limits(blocks.size());
  for (size_t block = 0; block < blocks.size(); ++block)
    limits[block] = blocks[block].vector_limit.value_or(no_limit);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (size_t block = 0; block < blocks.size(); ++block) {
      for (const int next : blocks[block].successors) {
        if (blocks[next].vector_limit || limits[next] <= limits[block]) continue;
        limits[next] = limits[block];
        has_changed = true;
      }
    }
  }
  return limits;
}

}  // namespace

void limit_values(Function& function) {
  const std::vector<int> limits = limits_of_blocks(function.blocks);
  const Liveness liveness(function);
  for (int block = 0; block < limits.size(); ++block) {
    const auto lower = [&](int value) {
      int& limit = function.values[value].vector_limit;
      limit = std::min(limit, limits[block]);
    };
    for (const Part& part : liveness.held_at_start(block)) lower(part.value);
    for (const Instruction& instruction : function.blocks[block].instructions) {
      for (const Operand& operand : instruction.operands) lower(operand.value);
    }
  }
}

}  // namespace pavo::regalloc
