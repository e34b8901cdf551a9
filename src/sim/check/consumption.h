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
};

/// One for each operation of the kernel.
std::vector<Consumption> find_consumption(const tile::Kernel& kernel,
                                          const tile::ConsumedFields& consumed);

}  // namespace pavo::sim
