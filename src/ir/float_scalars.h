// Float scalars in contracts. A `requires` can only compare one with 0, so there its variable is an
// integer that has the scalar's sign, and everything else goes on dealing in integers.
#pragma once

#include "ir/contract.h"

namespace pavo {

/// Whether a launch is described by the scalar: it is an integer, or a `requires` names it.
bool has_variable(const Contract& contract, const ScalarParameter& scalar);

/// The variable's value for a float scalar that is passed as `value`.
int64_t sign_as(DType dtype, double value);

}  // namespace pavo
