// What each tile operation does to the fields and terms that pass through it.
#pragma once

#include <array>
#include <vector>

#include "ir/tile.h"
#include "sim/check/fields.h"

namespace pavo::sim {

struct Consumption {
  /// A reduction, a product or a step of a loop's accumulation.
  bool accumulates = false;
  /// The fields that its result loses.
  FieldMask consumed = 0;
  /// For each operand of a merge, the fields of the sums that its terms are added inside of. It is
  /// 0 for a loop's own accumulator and for a bias.
  std::array<FieldMask, 2> inside = {};
  /// It gathers partial sums across a tile, a warp or a tree, so none of its operands is a bias.
  bool gathers = false;
  /// A product that keeps neither factor's terms (see ir/tile_linearity.h).
  bool nonlinear = false;
  /// Of a subtraction: a sum over one of these fields does not merge with an element that has it.
  FieldMask centres = 0;
};

/// One for each operation of the kernel.
std::vector<Consumption> find_consumption(const tile::Kernel& kernel,
                                          const tile::ConsumedFields& consumed);

}  // namespace pavo::sim
