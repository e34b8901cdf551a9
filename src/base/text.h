// String formatting. Only fmt's small core header is included here, which keeps builds quick.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace pavo {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// `text("{} of {}", 1, 2)` is "1 of 2".
template <typename... Arguments>
std::string text(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

/// `spell(item)` for each item, with `separator` between them.
template <typename Range, typename Spell>
std::string join(const Range& items, std::string_view separator, const Spell& spell) {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    first = false;
    result += spell(item);
  }
  return result;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return text("{}", item); });
}

}  // namespace pavo
