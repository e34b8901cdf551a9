// AMD has no groups of copies. Its loads finish in order, and a wait says how many may be left.
#pragma once

#include "ir/thread.h"

namespace pavo::lowering {

/// Sets each wait's `newer_loads` to the fewest direct loads that any path issues after the groups
/// that it waits for. Loads under a condition therefore do not count.
void count_newer_loads(thread::Block& body);

}  // namespace pavo::lowering
