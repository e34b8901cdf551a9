// A rough time for one launch on an H100, for ranking a kernel's variations when there is no GPU.
//
// It counts the work of the grid's middle item and knows tensor-core rate, L2 and memory bandwidth,
// load latency, occupancy and partial waves. It knows nothing of spills or bank conflicts.
#pragma once

#include "base/finding.h"
#include "ir/launch.h"
#include "ir/tile.h"
#include "target/target.h"

namespace pavo::search {

/// `integers` are the dims and the integer scalars.
double estimate_microseconds(const tile::Kernel& kernel, const Launch& launch, const Target& target,
                             const NamedIntegers& integers);

}  // namespace pavo::search
