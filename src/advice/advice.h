// Remarks on speed: bank conflicts, uncoalesced access, registers, shared memory and occupancy.
//
// They are estimates, and never change a verdict.
#pragma once

#include <vector>

#include "base/finding.h"
#include "ir/thread.h"
#include "target/target.h"

namespace pavo {

/// In the order of their lines. `program` should be the Aligned variant, which is the one that runs
/// where speed matters.
std::vector<Finding> advise(const tile::Kernel& kernel, const thread::Program& program,
                            const Target& target);

}  // namespace pavo
