// Hints for misspelt names.
#pragma once

#include <string>
#include <vector>

namespace pavo::front {

/// "did you mean `x`?" if a candidate is near to `name`, else `otherwise`.
std::string suggest(const std::string& name, const std::vector<std::string>& candidates,
                    std::string otherwise);

}  // namespace pavo::front
