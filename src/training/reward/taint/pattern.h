// What a regular expression of Python's `re` lets through, and whether it can be made to hang.
#pragma once

#include <bitset>
#include <optional>
#include <string_view>

namespace pavo::reward {

/// A set of characters. The last one stands for all that are not ASCII.
using Alphabet = std::bitset<128>;

Alphabet alphabet_of(std::string_view characters);

struct Pattern {
  Alphabet alphabet;  ///< Of all that it matches.
  bool starts_anchored = false;
  bool ends_anchored = false;
  /// Each of these is a match by itself, wherever it stands.
  Alphabet single;
  /// A repeat can match some text in exponentially many ways, as `(a+)+` does.
  bool is_ambiguous = false;
  /// And what follows that repeat can fail, so that all of them are tried.
  bool backtracks = false;
};

/// Empty for one that is malformed or huge.
std::optional<Pattern> study_pattern(std::string_view text);

}  // namespace pavo::reward
