// `pv.copy_async` as AMD's direct-to-LDS loads.
//
// Such a load gives each lane a source address, but the wave only one target: lane l writes 4 l
// bytes past it. So a swizzle cannot be applied to the target. Each lane fetches instead the
// element that the swizzle would put in its place, which is found by the same XOR.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// False if the target lacks these loads, or the copy's addresses do not suit them.
bool copy_directly(Context& context, const tile::CopyAsync& copy, const Layout& layout);

}  // namespace pavo::lowering
