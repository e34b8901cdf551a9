// Registers and shared memory against what the chip has, and the occupancy that follows.
#pragma once

#include <vector>

#include "base/finding.h"
#include "ir/thread.h"
#include "target/target.h"

namespace pavo::advice {

std::vector<Finding> on_budgets(const tile::Kernel& kernel, const thread::Program& program,
                                const Target& target);

}  // namespace pavo::advice
