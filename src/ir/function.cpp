#include "ir/function.h"

#include <array>

namespace pavo {

std::string_view name(Function function) {
  constexpr std::array<std::string_view, 34> names = {
      "convert", "select",     "add",         "sub",        "mul",   "min",       "max",
      "neg",     "abs",        "less",        "less_equal", "equal", "not_equal", "floor_div",
      "mod",     "shift_left", "shift_right", "and",        "or",    "xor",       "not",
      "div",     "exp",        "exp2",        "log",        "log2",  "sqrt",      "rsqrt",
      "sin",     "cos",        "tanh",        "erf",        "floor", "ceil"};
  static_assert(names.size() == static_cast<size_t>(Function::Ceil) + 1);
  return names.at(static_cast<size_t>(function));
}

int arity(Function function) {
  using enum Function;
  if (function == Select) return 3;
  const bool unary = function == Convert || function == Neg || function == Abs || function == Not ||
                     function >= Exp;
  return unary ? 1 : 2;
}

bool is_comparison(Function function) {
  return function >= Function::Less && function <= Function::NotEqual;
}

std::optional<Expr> apply(Function function, std::span<const Expr> x, bool on_bools) {
  switch (function) {
    case Function::Select: return select(x[0], x[1], x[2]);
    case Function::Add: return x[0] + x[1];
    case Function::Sub: return x[0] - x[1];
    case Function::Mul: return x[0] * x[1];
    case Function::Min: return min(x[0], x[1]);
    case Function::Max: return max(x[0], x[1]);
    case Function::Neg: return -x[0];
    case Function::Abs: return max(max(x[0], -x[0]), 0);
    case Function::Less: return x[0] < x[1];
    case Function::LessEqual: return x[0] <= x[1];
    case Function::Equal: return equal(x[0], x[1]);
    case Function::NotEqual: return !equal(x[0], x[1]);
    case Function::FloorDiv: return x[0] / x[1];
    case Function::Mod: return x[0] % x[1];
    case Function::ShiftLeft: return x[0] * pow2(x[1]);
    case Function::ShiftRight: return x[0] / pow2(x[1]);
    case Function::And: return on_bools ? x[0] && x[1] : bit_and(x[0], x[1]);
    case Function::Or: return on_bools ? x[0] || x[1] : bit_or(x[0], x[1]);
    case Function::Xor: return on_bools ? select(x[0], !x[1], !!x[1]) : bit_xor(x[0], x[1]);
    case Function::Not: return on_bools ? !x[0] : -x[0] - 1;
    default: return std::nullopt;
  }
}

}  // namespace pavo
