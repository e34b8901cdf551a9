// How Hopper's asynchronous units address shared memory: swizzles and wgmma descriptors.
//
// A swizzled tile has rows of 32, 64 or 128 bytes. The hardware computes the plain address, then
// XORs the number of the 16-byte chunk (bits 4 and up) with the number of the 128-byte line (bits 7
// and up), over 1, 2 or 3 bits. It works on addresses, so a tile must be aligned to 8 rows.
#pragma once

#include <cstdint>

namespace pavo {

constexpr int64_t swizzled(int64_t address, int swizzle) {
  return swizzle == 0 ? address : address ^ (address >> 7 & (swizzle / 16 - 1)) << 4;
}

/// Where wgmma finds a factor. All in bytes.
struct MatrixDescriptor {
  int64_t start = 0;
  int64_t leading = 0;  ///< M- or N-major only: from one column panel to the next.
  int64_t stride = 0;   ///< From 8 rows in memory to the next 8.
  int swizzle = 128;

  /// Bits 0-13 start / 16, 16-29 leading / 16, 32-45 stride / 16, 62-63 the swizzle.
  constexpr uint64_t encode() const {
    const uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle == 32 ? 3 : 0;
    const auto field = [](int64_t bytes) { return static_cast<uint64_t>(bytes / 16) & 0x3FFF; };
    return field(start) | field(leading) << 16 | field(stride) << 32 | mode << 62;
  }
  static constexpr MatrixDescriptor decode(uint64_t bits) {
    const auto field = [&](int at) { return static_cast<int64_t>(bits >> at & 0x3FFF) * 16; };
    const int mode = static_cast<int>(bits >> 62);
    return {field(0), field(16), field(32), mode == 0 ? 0 : 256 >> mode};
  }

  /// The address of the element at `row`, along m or n, and `k`. Swizzled tiles only.
  constexpr int64_t address(int64_t row, int64_t k, int element_bytes, bool transposed) const {
    if (!transposed) {
      return swizzled(start + row / 8 * stride + row % 8 * swizzle + k * element_bytes, swizzle);
    }
    const int64_t across = row * element_bytes;
    return swizzled(
        start + across / swizzle * leading + k / 8 * stride + k % 8 * swizzle + across % swizzle,
        swizzle);
  }
};

}  // namespace pavo
