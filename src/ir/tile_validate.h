// Checks the rules of `ir/tile.h`, on which the later stages rely.
#pragma once

#include "ir/tile.h"

namespace pavo::tile {

/// Throws an InternalError that names the line and the broken rule.
void validate(const Kernel& kernel);

}  // namespace pavo::tile
