#include "front/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace pavo::front {
namespace {

using syntax::Operator;
using Reason = tile::Require::Reason;

constexpr int64_t largest_shift = 62;
constexpr int64_t largest_exponent = 64;
constexpr int largest_formula = 20'000;
constexpr int deepest_formula = 200;

bool is_logical(Function f) { return f >= Function::And && f <= Function::Not; }
bool is_shift(Function f) { return f == Function::ShiftLeft || f == Function::ShiftRight; }
bool is_division(Function f) { return f == Function::FloorDiv || f == Function::Mod; }
bool needs_floats(Function f) { return f >= Function::Div; }

double fold_real(Function function, double a, double b) {
  switch (function) {
    case Function::Add: return a + b;
    case Function::Sub: return a - b;
    case Function::Mul: return a * b;
    case Function::Div: return a / b;
    case Function::Min: return std::isnan(b) ? b : std::min(a, b);
    case Function::Max: return std::isnan(b) ? b : std::max(a, b);
    case Function::Neg: return -a;
    case Function::Abs: return std::fabs(a);
    case Function::Less: return a < b ? 1 : 0;
    case Function::LessEqual: return a <= b ? 1 : 0;
    case Function::Equal: return a == b ? 1 : 0;
    case Function::NotEqual: return a != b ? 1 : 0;
    case Function::Exp: return std::exp(a);
    case Function::Exp2: return std::exp2(a);
    case Function::Log: return std::log(a);
    case Function::Log2: return std::log2(a);
    case Function::Sqrt: return std::sqrt(a);
    case Function::Rsqrt: return 1 / std::sqrt(a);
    case Function::Sin: return std::sin(a);
    case Function::Cos: return std::cos(a);
    case Function::Tanh: return std::tanh(a);
    case Function::Erf: return std::erf(a);
    case Function::Floor: return std::floor(a);
    case Function::Ceil: return std::ceil(a);
    default: throw InternalError("not a function of floats");
  }
}

/// The type in which `function` is worked out, given the type that holds its operands.
DType working_type(const Builder& builder, Function function, DType common) {
  if (is_float(common)) {
    if (is_logical(function) || is_shift(function)) {
      builder.fail(text("bit operations need integers or bools, but this has {}", name(common)),
                   "`&` and `|` bind tighter than comparisons: write (a < b) & (c < d)");
    }
    return is_fp8(common) ? DType::F32 : common;
  }
  if (needs_floats(function)) return DType::F32;
  const bool keeps_bools = is_logical(function) || function == Function::Select;
  return common == DType::Bool && keeps_bools ? DType::Bool : DType::Index;
}

void require_right_operand(Builder& builder, Function function, const Objects& operands) {
  const bool literals = literal_real(operands[0]) && literal_real(operands.back());
  const double right = literal_real(operands.back()).value_or(0);
  if (literals && right == 0 && (is_division(function) || function == Function::Div)) {
    builder.fail("this divides a constant by zero", "check the constants that it is made from");
  }
  if (is_division(function)) require(builder, Reason::NonZero, "the divisor", operands[1]);
  if (!is_shift(function)) return;
  if (literals && (right < 0 || right > largest_shift)) {
    builder.fail(text("this shifts by {}", right), text("shift by 0 to {}", largest_shift));
  }
  require(builder, Reason::InRange, "the shift", operands[1],
          {Integer{0}, Integer{largest_shift + 1}});
}

Object float_division(Builder& builder, Function function, const Object& a, const Object& b) {
  Object quotient =
      elementwise(builder, Function::Floor, {elementwise(builder, Function::Div, {a, b})});
  if (function == Function::FloorDiv) return quotient;
  return elementwise(builder, Function::Sub,
                     {a, elementwise(builder, Function::Mul, {quotient, b})});
}

/// Whether the formula, written out in full, has at most `nodes` nodes and `levels` levels.
bool fits(const Expr& formula, int& nodes, int levels) {
  return --nodes >= 0 && levels > 0 &&
         std::ranges::all_of(formula.operands(),
                             [&](const Expr& operand) { return fits(operand, nodes, levels - 1); });
}

/// Later stages walk formulas as trees, and a few lines can make one of any size.
Expr bounded(const Builder& builder, Expr formula) {
  if (int nodes = largest_formula; fits(formula, nodes, deepest_formula)) return formula;
  builder.fail(text("this integer's formula is too large: the limit is {} terms in {} levels",
                    largest_formula, deepest_formula),
               "loop with `range` in place of pv.static_range or recursion", FindingKind::Resource);
}

/// The result, if it needs no operation.
std::optional<Object> fold(const Builder& builder, Function function, const Objects& operands,
                           DType type) {
  if (!is_float(type)) {
    Exprs exprs;
    for (const Object& operand : operands) {
      if (operand.as<Integer>() == nullptr) return std::nullopt;
      exprs.push_back(operand.as<Integer>()->value);
    }
    return Integer{bounded(builder, apply(function, exprs, type == DType::Bool).value()),
                   type == DType::Bool || is_comparison(function)};
  }
  if (!std::all_of(operands.begin(), operands.end(), literal_real)) return std::nullopt;
  const double first = *literal_real(operands[0]);
  if (function == Function::Select) return Real{*literal_real(operands[first != 0 ? 1 : 2])};
  const double result = fold_real(function, first, *literal_real(operands.back()));
  return is_comparison(function) ? boolean(result != 0) : Object(Real{result});
}

Object integer_power(Builder& builder, const Object& base, int64_t exponent) {
  if (exponent == 1) return base;
  const Object half = integer_power(builder, base, exponent / 2);
  Object square = elementwise(builder, Function::Mul, {half, half});
  return exponent % 2 == 0 ? square : elementwise(builder, Function::Mul, {square, base});
}

Object power(Builder& builder, const Object& base, const Object& exponent) {
  const Form form = number_form(builder, base);
  const bool integers = !is_float(form.dtype) && !is_float(number_form(builder, exponent).dtype);
  const auto f = [&](Function function, const Objects& operands) {
    return elementwise(builder, function, operands);
  };
  const std::optional<double> by = literal_real(exponent);
  if (!by) {
    if (literal(base) == 2 && integers) return f(Function::ShiftLeft, {Integer{1}, exponent});
    if (integers || literal_real(base).value_or(0) <= 0) {
      builder.fail("`**` needs a constant exponent, or a positive constant base and a float",
                   "write pv.exp2(y * pv.log2(x))");
    }
    return f(Function::Exp2, {f(Function::Mul, {exponent, f(Function::Log2, {base})})});
  }
  if (form.weak && (!integers || *by < 0)) return Real{std::pow(*literal_real(base), *by)};
  if (std::fabs(*by) == 0.5) return f(*by > 0 ? Function::Sqrt : Function::Rsqrt, {base});
  if (std::trunc(*by) != *by) {
    return f(Function::Exp2, {f(Function::Mul, {exponent, f(Function::Log2, {base})})});
  }
  if (std::fabs(*by) > largest_exponent) {
    builder.fail(text("the exponent {} is too large: the limit is {}", *by, largest_exponent),
                 "write pv.exp2(y * pv.log2(x))");
  }
  const Object factor = integers || is_float(form.dtype) ? base : f(Function::Mul, {base, Real{1}});
  if (*by == 0 && base.as<Integer>() != nullptr && integers) return Integer{1};
  if (*by == 0) return Tile{value_as(builder, Integer{1}, number_form(builder, factor))};
  Object product = integer_power(builder, factor, std::llabs(static_cast<int64_t>(*by)));
  return *by > 0 ? product : f(Function::Div, {Integer{1}, product});
}

Object equals(Builder& builder, const Object& a, const Object& b) {
  if (a.is_none() || b.is_none()) return boolean(a.is(b));
  if (a.as<String>() != nullptr && b.as<String>() != nullptr) {
    return boolean(a.as<String>()->value == b.as<String>()->value);
  }
  if (a.as<ElementType>() != nullptr && b.as<ElementType>() != nullptr) {
    return boolean(a.as<ElementType>()->dtype == b.as<ElementType>()->dtype);
  }
  const auto* left = a.as<Tuple>();
  const auto* right = b.as<Tuple>();
  if (left == nullptr || right == nullptr) return elementwise(builder, Function::Equal, {a, b});
  if (left->items.size() != right->items.size()) return boolean(false);
  Object all = boolean(true);
  for (size_t i = 0; i < left->items.size(); ++i) {
    all = elementwise(builder, Function::And,
                      {all, equals(builder, left->items[i], right->items[i])});
  }
  return all;
}

Object identical(Builder& builder, const Object& a, const Object& b) {
  const bool dtypes = a.as<ElementType>() != nullptr && b.as<ElementType>() != nullptr;
  if (a.is_none() || b.is_none() || dtypes) return equals(builder, a, b);
  builder.fail("`is` compares only with None, or two dtypes", "compare values with `==`");
}

Object member(Builder& builder, const Object& item, const Object& container) {
  const auto* tuple = container.as<Tuple>();
  if (tuple == nullptr) {
    builder.fail(text("`in` needs a tuple, but this is {}", builder.describe(container)),
                 "test a range with `low <= x < high`");
  }
  Object any = boolean(false);
  for (const Object& candidate : tuple->items) {
    any = elementwise(builder, Function::Or, {any, equals(builder, item, candidate)});
  }
  return any;
}

/// In a contract, the integers that stand for a float parameter and the 0 that it is compared with.
std::optional<Objects> compared_signs(const Builder& builder, Function function,
                                      const Objects& operands) {
  if (builder.mode != Mode::Contract || !is_comparison(function)) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const auto* value = operands[side].as<Tile>();
    const std::vector<tile::Op>& ops = builder.kernel.ops;
    const auto definer = std::find_if(ops.begin(), ops.end(), [&](const tile::Op& op) {
      return value != nullptr && op.as<tile::ScalarArgument>() != nullptr &&
             op.results[0] == value->id;
    });
    if (definer == ops.end()) continue;
    const ScalarParameter& scalar =
        builder.kernel.contract.scalars[definer->as<tile::ScalarArgument>()->index];
    if (literal_real(operands[1 - side]) != 0.0) {
      builder.fail(text("a contract can compare the float `{}` only with 0", scalar.name),
                   text("state its sign, as in `{} > 0`", scalar.name));
    }
    Objects signs(2, Integer{0});
    signs[side] = Integer{scalar.variable()};
    return signs;
  }
  return std::nullopt;
}

/// Tuple + tuple, and tuple * count.
std::optional<Object> joined_tuples(const Builder& builder, Operator op, const Object& left,
                                    const Object& right) {
  if (left.as<Tuple>() == nullptr) return std::nullopt;
  const bool adds = op == Operator::Add && right.as<Tuple>() != nullptr;
  if (!adds && !(op == Operator::Multiply && literal(right))) return std::nullopt;
  Tuple result = adds ? *left.as<Tuple>() : Tuple{};
  const Objects& tail = (adds ? right : left).as<Tuple>()->items;
  for (int64_t count = adds ? 1 : *literal(right); count > 0 && !tail.empty(); --count) {
    result.items.insert(result.items.end(), tail.begin(), tail.end());
    if (std::ssize(result.items) > Tuple::most_values) {
      builder.fail(text("this tuple is too long: the limit is {} values", Tuple::most_values),
                   "use a tile", FindingKind::Resource);
    }
  }
  return result;
}

Object optional_tensor(const Builder& builder, const Object& type) {
  const auto* annotation = type.as<Annotation>();
  if (annotation == nullptr || !annotation->access) {
    builder.fail(
        text("`| None` makes a tensor optional, but this is {}", builder.describe(type)),
        "write `bias: pv.In[pv.f32, N] | None`; a scalar or a pv.Const can have a default");
  }
  return Annotation{annotation->access, annotation->items, true};
}

}  // namespace

Object elementwise(Builder& builder, Function function, const Objects& operands) {
  if (const auto signs = compared_signs(builder, function, operands))
    return elementwise(builder, function, *signs);
  const size_t first_value = function == Function::Select ? 1 : 0;
  Form common = number_form(builder, operands[first_value]);
  common.dtype = promote(common, number_form(builder, operands.back()));
  if (is_float(common.dtype) && is_division(function)) {
    return float_division(builder, function, operands[0], operands[1]);
  }
  const DType type = working_type(builder, function, common.dtype);
  Shape shape;
  for (const Object& operand : operands) {
    shape = broadcast_shapes(builder, shape, number_form(builder, operand).shape);
  }
  require_right_operand(builder, function, operands);
  if (std::optional<Object> folded = fold(builder, function, operands, type)) return *folded;

  tile::Map map{function};
  for (size_t i = 0; i < operands.size(); ++i) {
    const ValueId value = value_as(builder, operands[i], i < first_value ? DType::Bool : type);
    map.operands.push_back(with_rank(builder, value, shape.size()));
  }
  Object result =
      Tile{builder.emit_value(map, is_comparison(function) ? DType::Bool : type, shape)};
  if (function != Function::Select || !is_fp8(common.dtype)) return result;
  return Tile{value_as(builder, result, common.dtype)};
}

Object unary(Builder& builder, Operator op, const Object& operand) {
  if (op == Operator::Not) return elementwise(builder, Function::Not, {truth(builder, operand)});
  if (op == Operator::Plus) {
    number_form(builder, operand);
    return operand;
  }
  return elementwise(builder, op == Operator::Negate ? Function::Neg : Function::Not, {operand});
}

Object binary(Builder& builder, Operator op, const Object& left, const Object& right) {
  if (std::optional<Object> tuple = joined_tuples(builder, op, left, right)) return *tuple;
  if (op == Operator::BitOr && (left.is_none() || right.is_none())) {
    return optional_tensor(builder, left.is_none() ? right : left);
  }
  const auto f = [&](Function function) { return elementwise(builder, function, {left, right}); };
  const auto negated = [&](const Object& x) { return elementwise(builder, Function::Not, {x}); };
  switch (op) {
    case Operator::Add: return f(Function::Add);
    case Operator::Subtract: return f(Function::Sub);
    case Operator::Multiply: return f(Function::Mul);
    case Operator::MatrixMultiply: return matrix_product(builder, left, right, {});
    case Operator::Divide: return f(Function::Div);
    case Operator::FloorDivide: return f(Function::FloorDiv);
    case Operator::Modulo: return f(Function::Mod);
    case Operator::Power: return power(builder, left, right);
    case Operator::ShiftLeft: return f(Function::ShiftLeft);
    case Operator::ShiftRight: return f(Function::ShiftRight);
    case Operator::BitAnd: return f(Function::And);
    case Operator::BitOr: return f(Function::Or);
    case Operator::BitXor: return f(Function::Xor);
    case Operator::Less: return f(Function::Less);
    case Operator::LessEqual: return f(Function::LessEqual);
    case Operator::Greater: return elementwise(builder, Function::Less, {right, left});
    case Operator::GreaterEqual: return elementwise(builder, Function::LessEqual, {right, left});
    case Operator::Equal: return equals(builder, left, right);
    case Operator::NotEqual:
      return form_of(builder, left) && form_of(builder, right)
                 ? f(Function::NotEqual)
                 : negated(equals(builder, left, right));
    case Operator::Is: return identical(builder, left, right);
    case Operator::IsNot: return negated(identical(builder, left, right));
    case Operator::In: return member(builder, left, right);
    case Operator::NotIn: return negated(member(builder, left, right));
    default: throw InternalError("not a binary operator");
  }
}

Object truth(Builder& builder, const Object& object) {
  if (object.is_none()) return boolean(false);
  if (const auto* tuple = object.as<Tuple>()) return boolean(!tuple->items.empty());
  if (const auto* string = object.as<String>()) return boolean(!string->value.empty());
  if (const auto* real = object.as<Real>()) return boolean(real->value != 0);
  if (const auto* integer = object.as<Integer>()) return Integer{!!integer->value, true};
  if (object.as<Closure>() != nullptr || object.as<BuiltinFunction>() != nullptr) {
    return boolean(true);
  }
  if (object.as<Claims>() != nullptr) {
    builder.fail("`all(...)` over a range cannot be negated or tested",
                 "join it with `and`, or put it last: `condition or all(...)`");
  }
  if (!number_form(builder, object).shape.empty()) {
    builder.fail(text("a condition must be one value, but this is {}", builder.describe(object)),
                 "combine masks with &, | and ~, and choose with pv.where(mask, x, y)");
  }
  return Tile{value_as(builder, object, DType::Bool)};
}

Shape product_shape(const Builder& builder, const Form& left, const Form& right) {
  if (left.shape.size() != 2 || right.shape.size() != 2 || left.shape[1] != right.shape[0]) {
    const bool transposed =
        left.shape.size() == 2 && right.shape.size() == 2 && left.shape[1] == right.shape[1];
    builder.fail(text("cannot multiply shapes {} and {}", spell(left.shape), spell(right.shape)),
                 transposed ? "the factors are (m, k) and (k, n): transpose the right one with .T"
                            : "the factors must have shapes (m, k) and (k, n)");
  }
  if (left.dtype != right.dtype || !is_float(left.dtype)) {
    builder.fail(
        text("the factors must have one float type, but are {} and {}", name(left.dtype),
             name(right.dtype)),
        text("convert with .to(pv.{})", is_float(right.dtype) ? name(right.dtype) : "bf16"));
  }
  return {left.shape[0], right.shape[1]};
}

ValueId accumulator_value(Builder& builder, const Object& accumulator, const Shape& shape) {
  const Form form = number_form(builder, accumulator);
  if (!form.shape.empty() && (form.shape != shape || form.dtype != DType::F32)) {
    builder.fail(text("the accumulator must be a tile f32[{}], but is {}", join(shape),
                      builder.describe(accumulator)),
                 text("start from pv.zeros({}, pv.f32)", spell(shape)));
  }
  return value_as(builder, accumulator, Form{DType::F32, shape});
}

Object matrix_product(Builder& builder, const Object& left, const Object& right,
                      const Object& accumulator) {
  const Form left_form = number_form(builder, left);
  const Shape shape = product_shape(builder, left_form, number_form(builder, right));
  const ValueId start =
      accumulator_value(builder, accumulator.is_none() ? Real{0} : accumulator, shape);
  return Tile{builder.emit_value(tile::Mma{left.as<Tile>()->id, right.as<Tile>()->id, start},
                                 DType::F32, shape)};
}

}  // namespace pavo::front
