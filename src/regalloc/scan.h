// The small steps of reading text that the stage's readers share.
#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace pavo::regalloc {

inline constexpr std::string_view blanks = " \t\r\n";

inline std::string_view trimmed(std::string_view source, std::string_view unwanted = blanks) {
  source.remove_prefix(std::min(source.find_first_not_of(unwanted), source.size()));
  return source.substr(0, source.find_last_not_of(unwanted) + 1);
}

inline bool contains(std::string_view source, std::string_view part) {
  return source.find(part) != std::string_view::npos;
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

inline bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return word.starts_with(start); });
}

/// Removes `prefix`, if it is there.
inline bool consume(std::string_view& source, std::string_view prefix) {
  if (!source.starts_with(prefix)) return false;
  source.remove_prefix(prefix.size());
  return true;
}

/// Removes and returns everything before the first of the characters `ends`.
inline std::string_view take_until(std::string_view& source, std::string_view ends) {
  const std::string_view taken = source.substr(0, source.find_first_of(ends));
  source.remove_prefix(taken.size());
  return taken;
}

/// Removes and returns a leading number, which has no sign and is small enough to add to another.
inline std::optional<int> take_number(std::string_view& source) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(source.begin(), source.end(), number);
  if (error != std::errc() || number > 1'000'000'000) return std::nullopt;
  source.remove_prefix(end - source.begin());
  return static_cast<int>(number);
}

/// What follows the first `label`. Empty if there is none.
inline std::string_view after(std::string_view source, std::string_view label) {
  const size_t place = source.find(label);
  return source.substr(place == std::string_view::npos ? source.size() : place + label.size());
}

/// The pieces between any of the characters `separators`, but for empty ones.
inline std::vector<std::string_view> words_of(std::string_view source,
                                              std::string_view separators = blanks) {
  std::vector<std::string_view> words;
  while (!(source = trimmed(source, separators)).empty())
    words.push_back(take_until(source, separators));
  return words;
}

}  // namespace pavo::regalloc
