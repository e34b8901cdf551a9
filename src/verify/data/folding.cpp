#include "verify/data/folding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/contract.h"

namespace pavo::prover::data {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::optional<double> as_type(DType type, double value) {
  if (is_float(type)) return round_to(type, static_cast<float>(value));
  constexpr double largest_exact = 0x1p52;
  if (type == DType::Bool || !(std::abs(value) < largest_exact)) return std::nullopt;
  const auto whole = static_cast<int64_t>(value);
  const Interval range = range_of(type);
  if (whole < range.low || whole > range.high) return std::nullopt;
  return static_cast<double>(whole);
}

std::optional<double> exactly(Function function, double x) {
  switch (function) {
    case Function::Convert: return x;
    case Function::Neg: return -x;
    case Function::Abs: return std::abs(x);
    case Function::Exp: return std::exp(x);
    case Function::Exp2: return std::exp2(x);
    case Function::Log: return std::log(x);
    case Function::Log2: return std::log2(x);
    case Function::Sqrt: return std::sqrt(x);
    case Function::Rsqrt: return 1 / std::sqrt(x);
    case Function::Sin: return std::sin(x);
    case Function::Cos: return std::cos(x);
    case Function::Tanh: return std::tanh(x);
    case Function::Erf: return std::erf(x);
    case Function::Floor: return std::floor(x);
    case Function::Ceil: return std::ceil(x);
    default: return std::nullopt;
  }
}

std::optional<double> exactly(Function function, double x, double y) {
  switch (function) {
    case Function::Add: return x + y;
    case Function::Sub: return x - y;
    case Function::Mul: return x * y;
    case Function::Div: return x / y;
    case Function::Max: return std::max(x, y);
    case Function::Min: return std::min(x, y);
    default: return std::nullopt;
  }
}

/// One operand is `literal`, and the other is unknown.
std::optional<double> with_unknown(Function function, double literal, bool on_left, bool positive) {
  const bool endless = std::isinf(literal);
  const auto when = [](bool folds, double value) {
    return folds ? std::optional(value) : std::nullopt;
  };
  switch (function) {
    case Function::Add: return when(endless, literal);
    case Function::Sub: return when(endless, on_left ? literal : -literal);
    case Function::Max: return when(endless && literal > 0, literal);
    case Function::Min: return when(endless && literal < 0, literal);
    case Function::Div:
      if (!on_left) return literal == 0 ? not_a_number : when(endless, 0);
      [[fallthrough]];
    case Function::Mul:
      return endless ? (positive ? literal : not_a_number) : when(literal == 0, 0);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<double> fold(Function function, DType type, double operand) {
  const std::optional<double> exact = exactly(function, operand);
  return exact ? as_type(type, *exact) : std::nullopt;
}

std::optional<double> fold(Function function, DType type, const Number& left, const Number& right) {
  if (left.literal && right.literal) {
    const std::optional<double> exact = exactly(function, *left.literal, *right.literal);
    return exact ? as_type(type, *exact) : std::nullopt;
  }
  if (left.literal) return with_unknown(function, *left.literal, true, right.positive);
  if (right.literal) return with_unknown(function, *right.literal, false, left.positive);
  return std::nullopt;
}

std::optional<bool> compare(Function function, const Number& left, const Number& right) {
  // Against an infinity, 0 does as well as any other finite number.
  const double x = left.literal.value_or(0);
  const double y = right.literal.value_or(0);
  if (!(left.literal && right.literal) && !std::isinf(x) && !std::isinf(y)) return std::nullopt;
  switch (function) {
    case Function::Less: return x < y;
    case Function::LessEqual: return x <= y;
    case Function::Equal: return x == y;
    case Function::NotEqual: return x != y;
    default: return std::nullopt;
  }
}

}  // namespace pavo::prover::data
