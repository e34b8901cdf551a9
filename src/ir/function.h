// The elementwise functions that both IRs share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "algebra/expr.h"

namespace pavo {

/// Operands have one type, which is also the result's, except as noted.
enum class Function : uint8_t {
  Convert,  ///< To the result's type. Floats truncate and saturate to integers; integers wrap.
  Select,   ///< Bool, then, else.
  // Integers and floats. On floats Min and Max return NaN if either operand is NaN.
  Add,
  Sub,
  Mul,
  Min,
  Max,
  Neg,
  Abs,
  // Comparisons, which give Bool.
  Less,
  LessEqual,
  Equal,
  NotEqual,
  // Integers only. FloorDiv and Mod are Python's.
  FloorDiv,
  Mod,
  ShiftLeft,
  ShiftRight,
  // Integers, bit by bit, and Bool.
  And,
  Or,
  Xor,
  Not,
  // Floats only.
  Div,
  Exp,
  Exp2,
  Log,
  Log2,
  Sqrt,
  Rsqrt,
  Sin,
  Cos,
  Tanh,
  Erf,
  Floor,
  Ceil,
};

std::string_view name(Function function);
int arity(Function function);
bool is_comparison(Function function);

/// The function on mathematical integers, or on conditions if `on_bools`. Empty for Convert, whose
/// meaning depends on the types, and for the functions of floats.
std::optional<Expr> apply(Function function, std::span<const Expr> operands, bool on_bools);

}  // namespace pavo
