// Programmatic dependent launch, which hides the gap between two kernels of a stream.
//
// The driver may start a kernel's blocks before the kernel ahead of it has finished. They set up
// their shared memory, and then wait for it, before they first touch global memory. The emitter
// writes the wait and the runtime asks for the early start, so both must follow this one rule.
#pragma once

#include "target/target.h"

namespace pavo {

inline bool starts_early(const Target& target) {
  return target.vendor == Vendor::Nvidia && target.compute_capability >= 90;
}

}  // namespace pavo
