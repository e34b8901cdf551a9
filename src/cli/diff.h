// The lines in which two texts differ.
#pragma once

#include <string>
#include <vector>

namespace pavo::cli {

/// Each line starts with `+`, `-` or a space. A line of `…` stands for those that are far from any
/// change.
std::vector<std::string> diff(const std::string& before, const std::string& after);

}  // namespace pavo::cli
