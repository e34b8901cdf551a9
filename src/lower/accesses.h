// From the indices and mask of an access to its addresses.
#pragma once

#include "lower/transfer.h"

namespace pavo::lowering {

/// For each point, its index on each axis of the memory.
Points indices_at(Context& context, const tile::Elements& elements, const Points& points);

/// This thread's part of an access: the layout's points, unless others are given. Of the threads
/// that hold an element, one writes it.
Transfer plan_access(Context& context, const tile::Elements& elements, const tile::Shape& shape,
                     const Layout& layout, bool writes, Points points = {});

/// Follows an ordinary access to a buffer that TMA or wgmma may also use.
void fence_if_needed(Context& context, const tile::Memory& memory, bool writes);

}  // namespace pavo::lowering
