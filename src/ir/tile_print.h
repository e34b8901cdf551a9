// The tile IR as text, for `pavo compile --emit tile`.
#pragma once

#include <string>

#include "ir/tile.h"

namespace pavo::tile {

std::string to_string(const Kernel& kernel);

}  // namespace pavo::tile
