// Which build of Pavo this is. The build generates the definitions.
#pragma once

#include <string_view>

namespace pavo::pipeline {

/// Such as "0.1.0".
std::string_view version();
/// A hash of Pavo's own sources, so that no change of the compiler meets an older cache entry.
std::string_view build_identity();

}  // namespace pavo::pipeline
