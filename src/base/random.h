// SplitMix64. The standard library's distributions differ between implementations, and are too slow
// for a gigabyte of inputs.
#pragma once

#include <cmath>
#include <cstdint>

namespace pavo {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
  }

  int64_t below(int64_t limit) { return static_cast<int64_t>(next() % limit); }

  /// From 0 to below 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  /// The sum of four uniform numbers, scaled to variance 1.
  double normal() {
    const uint64_t bits = next();
    const uint64_t sum =
        (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    return (static_cast<double>(sum) - 2 * 0xFFFF) * (std::sqrt(3.0) / 0x10000);
  }

 private:
  uint64_t state_;
};

}  // namespace pavo
