// Which operations the device must carry out, and which only the simulator's checks use.
#pragma once

#include "lower/forms.h"

namespace pavo::lowering {

enum class Need : uint8_t {
  None,   ///< Evaluated where it is used: a constant, a rearrangement or a formula.
  Ghost,  ///< Nothing that the device does depends on it.
  Real,
};

struct Needs {
  /// For each operation, whether it emits instructions where it stands.
  std::vector<Need> of_op;
  /// For each value, whether real instructions depend on it.
  std::vector<bool> real;
};

Needs find_needs(const tile::Kernel& kernel, const Forms& forms);

/// The index and mask operands of an access.
tile::Values addressing(const tile::Op& op);

}  // namespace pavo::lowering
