// Warps hand registers over with setmaxnreg, so how many there are depends on the place. A value
// must fit in the fewest that any path leaves wherever it is held, read or written.
#pragma once

#include "regalloc/function.h"

namespace pavo::regalloc {

/// Gives the values their limits, from those of the blocks.
void limit_values(Function& function);

}  // namespace pavo::regalloc
