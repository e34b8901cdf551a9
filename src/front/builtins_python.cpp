// The builtins of Python and of its math module that a kernel can use.
#include <cmath>
#include <limits>

#include "front/arithmetic.h"
#include "front/builtins.h"
#include "front/claims.h"
#include "front/views.h"

namespace pavo::front {
namespace {

Object make_range(const Call& call) {
  const Objects& bounds = call.rest;
  if (bounds.empty() || bounds.size() > 3) {
    call.builder.fail("a range takes one to three integers", "write range(start, stop, step)");
  }
  for (const Object& bound : bounds) require_integer_scalar(call.builder, bound, "a range's bound");
  if (bounds.size() == 1) return Range{Integer{0}, bounds[0], Integer{1}};
  if (bounds.size() == 3 && literal(bounds[2]) == 0) {
    call.builder.fail("a range's step cannot be 0", "check the constants that it is made from");
  }
  return Range{bounds[0], bounds[1], bounds.size() == 3 ? bounds[2] : Integer{1}};
}

Object static_range(const Call& call) { return Tuple{call.interpreter.items_of(make_range(call))}; }

template <Function function>
Object extreme(const Call& call) {
  if (call.rest.size() == 1 && call.rest[0].as<Tile>() != nullptr) {
    call.builder.fail("Python's min and max compare several values, not the elements of one tile",
                      "reduce a tile with pv.min or pv.max");
  }
  const Objects values =
      call.rest.size() == 1 ? call.interpreter.items_of(call.rest[0]) : call.rest;
  if (values.empty()) call.builder.fail("there is nothing to compare", "give at least two values");
  Object result = values[0];
  for (size_t i = 1; i < values.size(); ++i) {
    result = elementwise(call.builder, function, {result, values[i]});
  }
  return result;
}

template <Function function>
Object maths(const Call& call) {
  return elementwise(call.builder, function, {call["x"]});
}

Object integer_part(Builder& builder, const Object& x) {
  if (const auto* integer = x.as<Integer>()) return Integer{integer->value};
  if (const auto* real = x.as<Real>(); real && std::fabs(real->value) < 0x1p63) {
    return Integer{static_cast<int64_t>(real->value)};
  }
  return Tile{value_as(builder, x, DType::Index)};
}

Object to_int(const Call& call) { return integer_part(call.builder, call["x"]); }

template <Function function>
Object rounded(const Call& call) {
  if (!is_float(number_form(call.builder, call["x"]).dtype)) return call["x"];
  return integer_part(call.builder, maths<function>(call));
}

Object to_float(const Call& call) {
  const Object x = call["x"];
  if (const auto* string = x.as<String>()) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (string->value == "inf" || string->value == "+inf") return Real{infinity};
    if (string->value == "-inf") return Real{-infinity};
    call.fail("x", "the only strings that `float` takes are \"inf\" and \"-inf\"",
              "write a literal");
  }
  if (const std::optional<double> value = literal_real(x)) return Real{*value};
  return Tile{value_as(call.builder, x, DType::F32)};
}

Object length(const Call& call) {
  const Object x = call["x"];
  if (const auto* view = x.as<View>(); view && !view->axes.empty()) return length_of(view->axes[0]);
  if (const auto form = form_of(call.builder, x); form && !form->shape.empty()) {
    return Integer{form->shape[0]};
  }
  return Integer{call.interpreter.items_of(x).size()};
}

Object all(const Call& call) {
  const Object items = call["items"];
  if (const auto* terms = items.as<Terms>()) return all_terms(call.builder, *terms);
  Object result = boolean(true);
  for (const Object& item : call.interpreter.items_of(items)) {
    result = elementwise(call.builder, Function::And, {result, truth(call.builder, item)});
  }
  return result;
}

Object to_tuple(const Call& call) { return Tuple{call.interpreter.items_of(call["items"])}; }

constexpr Builtin table[] = {
    {Owner::Python, "range", "*bounds", make_range},
    {Owner::Pavo, "static_range", "*bounds", static_range},
    {Owner::Python, "min", "*values", extreme<Function::Min>},
    {Owner::Python, "max", "*values", extreme<Function::Max>},
    {Owner::Python, "abs", "x", maths<Function::Abs>},
    {Owner::Python, "int", "x", to_int},
    {Owner::Python, "float", "x", to_float},
    {Owner::Python, "len", "x", length},
    {Owner::Python, "all", "items", all},
    {Owner::Python, "tuple", "items", to_tuple},
    {Owner::Math, "sqrt", "x", maths<Function::Sqrt>},
    {Owner::Math, "exp", "x", maths<Function::Exp>},
    {Owner::Math, "log", "x", maths<Function::Log>},
    {Owner::Math, "log2", "x", maths<Function::Log2>},
    {Owner::Math, "floor", "x", rounded<Function::Floor>},
    {Owner::Math, "ceil", "x", rounded<Function::Ceil>},
};

}  // namespace

std::span<const Builtin> python_builtins() { return table; }

}  // namespace pavo::front
