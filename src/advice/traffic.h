// How many passes through the memory system a warp's accesses take, against the fewest possible.
#pragma once

#include <vector>

#include "base/finding.h"
#include "ir/thread.h"
#include "target/target.h"

namespace pavo::advice {

/// Bank conflicts in the kernel's own buffers, and uncoalesced access to tensors.
std::vector<Finding> on_traffic(const tile::Kernel& kernel, const thread::Program& program,
                                const Target& target);

}  // namespace pavo::advice
