// The registers that unfinished wgmmas are still reading and writing.
#pragma once

#include <vector>

#include "sim/run.h"

namespace pavo::sim {

class WgmmaRegisters {
 public:
  explicit WgmmaRegisters(const Run& run);

  void begin_cluster();
  /// Checks and notes the registers of the step that the warp is about to execute.
  void before(const Warp& warp, const Step& step) {
    if (!warps_.empty() && (!step.reads.empty() || !step.writes.empty())) track(warp, step);
  }
  void fence(const Warp& warp);
  void commit(const Warp& warp);
  void wait(const Warp& warp, int pending);

 private:
  /// A warp's wgmmas and fences are numbered from 1, so 0 is none.
  struct Use {
    uint32_t result_of;
    uint32_t operand_of;
    uint32_t needs_fence;  ///< The first fence after an ordinary instruction wrote it.
  };
  struct State {
    ZeroedArray<Use> registers;
    std::vector<OpId> issued;
    std::vector<uint32_t> groups;  ///< The last wgmma of each.
    uint32_t retired = 0;
    uint32_t fences = 0;
  };

  void track(const Warp& warp, const Step& step);
  void issue(const Warp& warp, const Step& step, const thread::Wgmma& wgmma);
  void check_read(const Warp& warp, Reg reg) const;
  void check_write(const Warp& warp, Reg reg) const;

  const Run& run_;
  std::vector<State> warps_;  ///< Empty if the program has no wgmma.
  std::vector<Use> moved_;
};

}  // namespace pavo::sim
