#include "ir/float_scalars.h"

#include <algorithm>

namespace pavo {

bool has_variable(const Contract& contract, const ScalarParameter& scalar) {
  return !is_float(scalar.dtype) ||
         std::any_of(
             contract.requirements.begin(), contract.requirements.end(),
             [&](const Requirement& one) { return contains(one.condition, scalar.variable()); });
}

int64_t sign_as(DType dtype, double value) {
  const float rounded = round_to(dtype, static_cast<float>(value));
  return rounded > 0 ? 1 : rounded < 0 ? -1 : 0;
}

}  // namespace pavo
