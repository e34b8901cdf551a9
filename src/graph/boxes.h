// Which tiles of a group are boxes of a tensor. Only those can be loaded by TMA.
#pragma once

#include "graph/group.h"

namespace pavo::graph {

/// The 16-bit elements in TMA's unit of 16 bytes.
constexpr int64_t box_alignment = 8;
/// Any depth that the optimiser gives a product's tile divides this.
constexpr int64_t deepest_box = 128;

inline bool suits_tensor_cores(DType dtype) { return dtype == DType::BF16 || dtype == DType::F16; }

struct Box {
  int access = 0;
  /// The axes of the tensor along which the tile's two run.
  int first = 0;
  int second = 0;
  /// Whether one of them is the last, and every row of the box starts on a 16-byte boundary.
  bool is_aligned = false;
};

/// If the step is a load, with zeros exactly where it leaves its tensor, and each of the two axes
/// runs along one of the tensor's.
std::optional<Box> box_of(const Group& group, int step, const Axis& first, const Axis& second);

}  // namespace pavo::graph
