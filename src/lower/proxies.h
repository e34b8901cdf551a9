// Which buffers both ordinary instructions and the asynchronous units touch.
//
// TMA and wgmma reach shared memory through another path than loads, stores and cp.async, and a
// barrier alone does not order the two. The thread that made the ordinary access must fence first.
#pragma once

#include "ir/tile.h"

namespace pavo::lowering {

/// Whether an ordinary read or write of the buffer can conflict with TMA or wgmma.
bool needs_proxy_fence(const tile::Kernel& kernel, int buffer, bool writes);

/// The buffers that `pv.copy_async` fills.
std::vector<int> copied_buffers(const tile::Kernel& kernel);

}  // namespace pavo::lowering
