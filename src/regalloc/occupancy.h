// How registers limit the waves on a SIMD. CDNA 3 and NVIDIA's chips since Volta agree on this:
// each lane has 512 registers, which go to waves in eights.
#pragma once

#include <algorithm>

#include "regalloc/function.h"

namespace pavo::regalloc {

inline constexpr int registers_per_lane = 512;
inline constexpr int register_granule = 8;
/// Accumulators follow the vector registers in the same file, from a multiple of this.
inline constexpr int accumulator_granule = 4;

inline int round_up(int number, int step) { return (number + step - 1) / step * step; }

inline int total_registers(const PerBank<int>& used) {
  if (used[Bank::Accumulator] == 0) return used[Bank::Vector];
  return round_up(used[Bank::Vector], accumulator_granule) + used[Bank::Accumulator];
}

/// The most that each of so many waves may take.
inline int registers_for_waves(int waves) {
  return registers_per_lane / waves / register_granule * register_granule;
}

inline int waves_for_registers(const Machine& machine, int total) {
  return std::min(machine.most_waves,
                  registers_per_lane / round_up(std::max(total, 1), register_granule));
}

/// Warps that hand registers over are all launched with the same number, whatever each comes to
/// use.
inline int waves_allowed(const Function& function, const PerBank<int>& used) {
  return waves_for_registers(function.machine,
                             function.blocks[0].vector_limit.value_or(total_registers(used)));
}

}  // namespace pavo::regalloc
