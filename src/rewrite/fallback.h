// The file that the optimiser writes: the original, whose kernel is renamed, and below that kernel
// a fast one that has its name and falls back to it.
#pragma once

#include <string>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// The file with a copy of the kernel, ready to be rewritten. Unchanged if it has a fallback.
std::string with_fallback(const Subject& subject, const std::string& source);

/// Leaves to the fallback every generic and every constant of its that was not tested.
std::string pinned(const Subject& subject, const std::string& source);

}  // namespace pavo::rewriting
