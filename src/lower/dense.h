// In a kernel without dims, the Aligned variant takes each tensor to be contiguous.
//
// Its addresses are then a constant apart, even in rows of 126 elements. And it is known which way
// an access runs, and how wide a vector it can use, whatever its index looks like.
#pragma once

#include "lower/forms.h"
#include "lower/lower.h"

namespace pavo::lowering {

/// The widest access of one thread.
constexpr int vector_bytes = 16;

/// Whether TMA or `copy_async` touches the tensor.
bool must_be_aligned(const tile::Kernel& kernel, int tensor);

/// In elements, for each axis. Empty if the variant leaves the tensor's strides free.
std::optional<tile::Shape> dense_strides(const tile::Kernel& kernel, Variant variant, int tensor);

/// How an access to a tile walks through a contiguous tensor.
struct Walk {
  /// Neighbours along this axis of the tile share the most sectors.
  int axis = 0;
  /// They come in aligned runs of this many elements. 0 if any vector would do.
  int64_t run = 1;
  /// Whether the neighbours are consecutive from one end of the tile to the other.
  bool is_straight = true;

  /// Neighbours along the axis may be `ways` elements apart, with those along another between them.
  struct Filling {
    int axis = 0;
    int64_t ways = 2;
    bool is_vector = false;
  };
  std::optional<Filling> filling;
};

/// Empty if no axis has neighbours that are known to be close.
std::optional<Walk> walk_of(const tile::Kernel& kernel, const Forms& forms,
                            const tile::Elements& elements, const tile::Shape& shape,
                            const tile::Shape& strides);

}  // namespace pavo::lowering
