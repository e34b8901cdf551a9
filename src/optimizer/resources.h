// The recipes and the manual, which are compiled into the command.
#pragma once

#include <span>
#include <string_view>

namespace pavo::optimizer {

struct Resource {
  std::string_view path;  ///< Such as "docs/language.md".
  std::string_view contents;
};

/// In the order of their paths.
std::span<const Resource> resources();

}  // namespace pavo::optimizer
