// Which elements of a tile a finding concerns, and which thread handles each, for drawing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "ir/thread.h"

namespace pavo::sim {

/// A window on the last two axes of a tensor, buffer or tile. One of a single axis is one row.
struct Picture {
  static constexpr int64_t largest_extent = 256;
  struct Cell {
    bool wrong = false;
    int thread = -1;  ///< Negative if the operation does not touch the element.
  };

  std::string title;            ///< Such as "c", "pipe.a, stage 1" or "the operands".
  std::vector<int64_t> origin;  ///< The coordinates of the first cell, on every axis.
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Cell> cells;  ///< By rows.
};

/// Replays a finding's witness, and lets the failing operation finish instead of stopping at its
/// first wrong element. Empty if the fault is not one of elements, such as a deadlock.
std::optional<Picture> draw(const tile::Kernel& kernel, const thread::Program& program,
                            const tile::ConsumedFields& consumed, const Finding& finding);

}  // namespace pavo::sim
