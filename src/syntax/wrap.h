// Breaks a long line of Python inside its brackets.
#pragma once

#include <string>
#include <string_view>

namespace pavo::syntax {

/// `line` is a whole statement or a block's header, as `print` spells it. Each line of the result
/// is indented and ends in a newline. One that has no bracket to break in stays long.
std::string wrap(std::string_view line, int indent);

}  // namespace pavo::syntax
