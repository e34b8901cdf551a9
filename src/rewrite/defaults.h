// Changes the defaults of a kernel's constants, and not a byte else of its file.
#pragma once

#include <string>

#include "front/front.h"

namespace pavo::rewriting {

/// `values` may also hold generics, which choose the instance.
std::string with_defaults(const front::Module& module, const std::string& kernel,
                          const front::Constants& values);

}  // namespace pavo::rewriting
