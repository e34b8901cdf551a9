// The addresses that one warp of each role touches, early in the first item of a large launch.
#pragma once

#include <vector>

#include "ir/thread.h"
#include "sim/warp.h"

namespace pavo::advice {

struct WarpAccess {
  tile::OpId origin = tile::absent;
  tile::Space space = tile::Space::Global;
  int tensor = tile::absent;
  int bytes = 0;  ///< For each lane.
  sim::LaneMask lanes = 0;
  sim::Lanes addresses{};
  bool is_load = false;
};

/// An access whose address depends on loaded data is left out.
std::vector<WarpAccess> warp_accesses(const tile::Kernel& kernel, const thread::Program& program);

}  // namespace pavo::advice
