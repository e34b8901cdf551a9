// Barriers. Named barrier 0 is the block's, the next are one for each role copy, and the author's
// own come last.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// Sets up every mbarrier. Run by the whole block before anything else.
void initialise_barriers(Context& context);

/// A barrier over the role copy.
void synchronise(Context& context, bool scratch_only);

}  // namespace pavo::lowering
