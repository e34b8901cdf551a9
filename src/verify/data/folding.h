// Arithmetic on literals, and on a literal and an unknown finite number.
#pragma once

#include <optional>

#include "base/dtype.h"
#include "ir/function.h"

namespace pavo::prover::data {

/// A literal, or else an unknown finite number.
struct Number {
  std::optional<double> literal;
  bool positive = false;
};

// Each gives a literal, NaN for what may be NaN, or nothing for an unknown finite number. `type` is
// the result's.

std::optional<double> fold(Function function, DType type, double operand);
std::optional<double> fold(Function function, DType type, const Number& left, const Number& right);

/// The outcome of a comparison of floats, if it is the same for every number that they may be.
std::optional<bool> compare(Function function, const Number& left, const Number& right);

}  // namespace pavo::prover::data
