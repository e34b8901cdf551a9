// The outline of a program: the block is split into roles, and each role loops over the items.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

void lower_body(Context& context);

}  // namespace pavo::lowering
