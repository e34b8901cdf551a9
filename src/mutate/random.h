// Seeded choices that are the same on every platform, which the standard distributions are not.
#pragma once

#include <cstdint>
#include <random>
#include <string_view>

namespace pavo::mutate {

/// FNV-1a.
inline uint64_t fingerprint(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }
  template <typename List>
  const auto& pick(const List& list) {
    return *std::next(list.begin(), below(std::ssize(list)));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace pavo::mutate
