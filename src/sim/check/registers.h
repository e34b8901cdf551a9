// The shadows of registers.
#pragma once

#include <array>
#include <vector>

#include "sim/check/shadows.h"

namespace pavo::sim {

using ShadowLanes = std::array<Shadow, warp_size>;

/// Most registers only ever hold index arithmetic. They share one unchanging row of shadows, as
/// each literal does, so that the instructions which compute them cost nothing here.
class ShadowRegisters {
 public:
  ShadowRegisters(const Run& run, Shadows& shadows);

  /// Only floats and the results of loads may be assigned through this.
  ShadowLanes& of(const Warp& warp, Reg reg) {
    const int row = rows_[reg];
    return row < 0 ? fixed_[~row] : varying_[warp.number][row];
  }

  /// Each lane gets the sources of the lane whose number differs by XOR with `lane_mask`.
  void move(const Warp& warp, const Regs& results, const Regs& sources, int lane_mask);
  /// Each of the two warps gets the other's sources.
  void swap(const Warp& first, const Warp& second, const Regs& results, const Regs& sources);
  void map(const Warp& warp, const thread::Map& map);
  /// Fails if any of the lanes holds garbage. `use` is such as "mask".
  void need_defined(const Warp& warp, Reg reg, LaneMask lanes, const char* use);

 private:
  bool varies(Reg reg) const { return rows_[reg] >= 0; }
  void apply(const Warp& warp, Function function, Reg result, Reg first, Reg second);
  void convert(const Warp& warp, Reg result, Reg operand);
  void select(const Warp& warp, Reg result, Reg condition, Reg then, Reg otherwise);

  const Run& run_;
  Shadows& shadows_;
  std::vector<int>
      rows_;  ///< A register's row in `varying_`, or the complement of one in `fixed_`.
  std::vector<ShadowLanes> fixed_;
  std::vector<ZeroedArray<ShadowLanes>> varying_;  ///< One a warp.
  std::vector<ShadowLanes> moved_;
};

}  // namespace pavo::sim
