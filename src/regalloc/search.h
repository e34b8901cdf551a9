// Looks for an allocation that reaches as high an occupancy as it can, with no spills and no new
// copies. It is not trusted.
//
// Fewer registers are worth something only in steps. So the search takes the best step that the
// register pressure allows, and falls back a step at a time. Within a step it places the most
// limited values first, then wide tuples, and a value that finds no room evicts its cheapest
// neighbours. Each such struggle makes a value dearer to evict, which steers the search out of
// cycles.
#pragma once

#include "regalloc/allocation.h"

namespace pavo::regalloc {

/// The same seed gives the same answer. None if nothing that it finds is within the limits.
std::optional<Allocation> search(const Function& function, uint64_t seed = 0);

}  // namespace pavo::regalloc
