// Seeded choices that are the same on every platform, which the standard distributions are not.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

#include "base/random.h"

namespace pavo::mutate {

/// FNV-1a.
inline uint64_t fingerprint(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

template <typename List>
const auto& pick(Random& random, const List& list) {
  return *std::next(list.begin(), random.below(std::ssize(list)));
}

}  // namespace pavo::mutate
