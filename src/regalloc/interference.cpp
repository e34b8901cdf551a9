#include "regalloc/interference.h"

#include <bit>
#include <cmath>
#include <utility>

#include "regalloc/hazards.h"
#include "regalloc/occupancy.h"

namespace pavo::regalloc {
namespace {

using Neighbour = Interference::Neighbour;

constexpr double gain_of_tie = 1e12;

uint64_t seen_from_other_side(uint64_t banned) {
  uint64_t mirrored = 0;
  for (; banned != 0; banned &= banned - 1)
    mirrored |= uint64_t{1} << (2 * Neighbour::same_start - std::countr_zero(banned));
  return mirrored;
}

/// Leaves one entry for each value in each list.
void merge_repeats(std::vector<std::vector<Neighbour>>& lists) {
  std::vector<uint64_t> banned(lists.size());
  for (std::vector<Neighbour>& list : lists) {
    for (const Neighbour& each : list) banned[each.value] |= each.banned;
    std::vector<Neighbour> merged;
    for (const Neighbour& each : list) {
      if (banned[each.value] != 0)
        merged.push_back({each.value, std::exchange(banned[each.value], 0)});
    }
    list = std::move(merged);
  }
}

std::vector<std::vector<Neighbour>> neighbours_of(const Function& function,
                                                  const Liveness& liveness) {
  const std::vector<Value>& values = function.values;
  const auto share_a_bank = [&](int one, int other) {
    return std::ranges::any_of(all_banks, [&](Bank bank) {
      return values[one].may_use[bank] && values[other].may_use[bank];
    });
  };
  std::vector<std::vector<Neighbour>> lists(values.size());
  for_each_hazard(liveness, [&](const Hazard& hazard) {
    const Operand& write = hazard.write;
    const Operand* source = write.copy_of && hazard.copied == write.components()
                                ? &hazard.instruction.operands[*write.copy_of]
                                : nullptr;
    for (const Part& other : hazard.others) {
      if (other.value == write.value || !share_a_bank(other.value, write.value)) continue;
      uint64_t banned = 0;
      for (int component = write.first; component < write.first + write.count; ++component)
        banned |= uint64_t{other.components} << (Neighbour::same_start - component);
      if (source != nullptr && source->value == other.value)
        banned &= ~(uint64_t{1} << (Neighbour::same_start + source->first - write.first));
      lists[write.value].push_back({other.value, banned});
    }
  });
  merge_repeats(lists);
  std::vector<std::vector<Neighbour>> both_ways = lists;
  for (int value = 0; value < lists.size(); ++value) {
    for (const Neighbour& each : lists[value])
      both_ways[each.value].push_back({value, seen_from_other_side(each.banned)});
  }
  merge_repeats(both_ways);
  return both_ways;
}

/// For each block, how many loops it is in. An edge closes a loop if its end dominates its start.
std::vector<int> loop_depths(const Function& function) {
  const int blocks = static_cast<int>(function.blocks.size());
  std::vector<std::vector<int>> predecessors(blocks);
  for (int block = 0; block < blocks; ++block) {
    for (const int next : function.blocks[block].successors) predecessors[next].push_back(block);
  }
  std::vector<int> depths(blocks);
  for (int head = 1; head < blocks; ++head) {
    if (predecessors[head].size() < 2) continue;
    // The loop is what can be reached from the head, and leads back to it without the entry's help.
    std::vector<bool> is_outside(blocks);
    for (std::vector<int> pending = {0}; !pending.empty();) {
      const int block = pending.back();
      pending.pop_back();
      if (block == head || is_outside[block]) continue;
      is_outside[block] = true;
      const std::vector<int>& successors = function.blocks[block].successors;
      pending.insert(pending.end(), successors.begin(), successors.end());
    }
    for (std::vector<int> pending = predecessors[head]; !pending.empty();) {
      const int block = pending.back();
      pending.pop_back();
      if (is_outside[block]) continue;
      is_outside[block] = true;
      ++depths[block];
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
    }
  }
  return depths;
}

}  // namespace

Interference interference_of(const Function& function) {
  const Liveness liveness(function);
  Interference result{neighbours_of(function, liveness)};
  result.partners.resize(function.values.size());
  const std::vector<int> depths = loop_depths(function);
  const auto pair = [&](const Operand& one, const Operand& other, double gain) {
    if (one.value == other.value) return;
    result.partners[one.value].push_back({other.value, other.first - one.first, gain});
    result.partners[other.value].push_back({one.value, one.first - other.first, gain});
  };

  liveness.walk(
      [&](int block, const Instruction& instruction, Liveness::Moment moment, const PartSet& held) {
        if (moment != Liveness::Moment::After) return;
        for (const Operand& operand : instruction.operands) {
          if (operand.tied_to) pair(operand, instruction.operands[*operand.tied_to], gain_of_tie);
          if (operand.copy_of) {
            pair(operand, instruction.operands[*operand.copy_of],
                 operand.count * std::pow(8.0, std::min(depths[block], 6)));
          }
        }
        PerBank<int> bound;
        int total = -function.machine.limits[Bank::Predicate];
        for (const Part& part : held.parts()) {
          const PerBank<bool>& may_use = function.values[part.value].may_use;
          const int count = std::popcount(part.components);
          total += count;
          if (std::ranges::count(may_use.items, true) == 1)
            bound[may_use[Bank::Vector] ? Bank::Vector : Bank::Accumulator] += count;
        }
        for (const Bank bank : all_banks)
          result.pressure[bank] = std::max(result.pressure[bank], bound[bank]);
        result.total_pressure = std::max(result.total_pressure, total);
      });
  result.total_pressure = std::max(result.total_pressure, total_registers(result.pressure));
  return result;
}

}  // namespace pavo::regalloc
