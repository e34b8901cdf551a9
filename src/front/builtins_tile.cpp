// The portable operations on tiles.
#include "front/arithmetic.h"
#include "front/builtins.h"
#include "front/views.h"

namespace pavo::front {
namespace {

Object filled(const Call& call, const Object& value, DType dtype) {
  Builder& builder = call.builder;
  const Form form{dtype, call.shape("shape")};
  const Form given = number_form(builder, value);
  if (given.weak) return Tile{value_as(builder, value, form)};
  if (broadcast_shapes(builder, given.shape, form.shape) != form.shape) {
    call.fail("value",
              text("cannot fill shape {} with {}", spell(form.shape), builder.describe(value)),
              "the value must broadcast to the shape");
  }
  return Tile{broadcast(builder, convert(builder, value, dtype), form.shape)};
}

Object zeros(const Call& call) { return filled(call, Integer{0}, call.dtype("dtype")); }

Object full(const Call& call) {
  const DType natural = number_form(call.builder, call["value"]).dtype;
  return filled(call, call["value"], call.dtype("dtype", natural));
}

Object arange(const Call& call) {
  if (!call.has("stop")) return coordinate(call.builder, call.constant("start", 1), 0, 1);
  const int start = call.constant("start", -largest_dim);
  const int64_t length = int64_t{call.constant("stop", -largest_dim)} - start;
  if (length < 1) call.fail("stop", "this range is empty", "`stop` must be above `start`");
  return offset(call.builder, Integer{start}, coordinate(call.builder, length, 0, 1));
}

Object cdiv(const Call& call) {
  const auto f = [&](Function function, const Objects& operands) {
    return elementwise(call.builder, function, operands);
  };
  const Object a = call["a"];
  const Object b = call["b"];
  if (is_float(number_form(call.builder, a).dtype) ||
      is_float(number_form(call.builder, b).dtype)) {
    call.builder.fail("`cdiv` needs integers", "`/` gives a float; divide with `//`");
  }
  const auto* divisor = b.as<Integer>();
  if (divisor == nullptr || !(divisor->value > 0).is_true()) {
    // Unlike the usual (a + b - 1) // b, this rounds up whatever the divisor's sign.
    return f(Function::Neg, {f(Function::FloorDiv, {f(Function::Neg, {a}), b})});
  }
  return f(Function::FloorDiv, {f(Function::Add, {a, Integer{divisor->value - 1}}), b});
}

template <Function function>
Object maths(const Call& call) {
  return elementwise(call.builder, function, {call["x"]});
}

template <Function function>
Object pairwise(const Call& call) {
  return elementwise(call.builder, function, {call["x"], call["y"]});
}

Object sigmoid(const Call& call) {
  Builder& builder = call.builder;
  const Object decay = elementwise(builder, Function::Exp, {maths<Function::Neg>(call)});
  return elementwise(builder, Function::Div,
                     {Integer{1}, elementwise(builder, Function::Add, {Integer{1}, decay})});
}

Object where(const Call& call) {
  const Object condition = call["condition"];
  if (number_form(call.builder, condition).dtype != DType::Bool) {
    call.fail("condition",
              text("the condition must be a bool, but is {}", call.builder.describe(condition)),
              "compare it with something, as in `x != 0`");
  }
  return elementwise(call.builder, Function::Select, {condition, call["x"], call["y"]});
}

/// The operand of a reduction or a scan, in the type in which those work.
ValueId widened(const Call& call) {
  const Form form = number_form(call.builder, call["x"]);
  if (form.shape.empty()) {
    call.fail("x", text("expected a tile, but this is {}", call.builder.describe(call["x"])),
              "compare two values with pv.maximum or pv.minimum");
  }
  return value_as(call.builder, call["x"], is_float(form.dtype) ? DType::F32 : DType::Index);
}

int axis_of(const Call& call, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  const int axis = call.constant("axis", -largest_dim);
  if (axis < -rank || axis >= rank) {
    call.fail("axis", text("a tile of shape {} has no axis {}", spell(shape), axis),
              text("axes run from 0 to {}, or from -1 backwards", rank - 1));
  }
  return axis < 0 ? axis + rank : axis;
}

template <Function function>
Object reduce(const Call& call) {
  Builder& builder = call.builder;
  ValueId value = widened(call);
  Shape shape = builder.shape(value);
  Shape kept = shape;
  tile::Rearrange restore;
  const int only = call.has("axis") ? axis_of(call, shape) : absent;
  for (int axis = static_cast<int>(kept.size()) - 1; axis >= 0; --axis) {
    if (only != absent && axis != only) {
      restore.axes.insert(restore.axes.begin(), {axis});
      continue;
    }
    shape.erase(shape.begin() + axis);
    kept[axis] = 1;
    value = builder.emit_value(tile::Reduce{function, value, axis}, builder.dtype(value), shape);
  }
  if (function != Function::Add) {
    value = value_as(builder, Tile{value}, number_form(builder, call["x"]).dtype);
  }
  if (!call.flag("keepdims")) return Tile{value};
  restore.operand = value;
  return Tile{builder.emit_value(restore, builder.dtype(value), kept)};
}

Object cumsum(const Call& call) {
  const ValueId value = widened(call);
  const Shape shape = call.builder.shape(value);
  return Tile{call.builder.emit_value(tile::Scan{Function::Add, value, axis_of(call, shape)},
                                      call.builder.dtype(value), shape)};
}

Object mma(const Call& call) {
  return matrix_product(call.builder, call["x"], call["y"], call["acc"]);
}

Object load_tile(const Call& call) {
  return load(call.builder, call["source"], call["mask"], call["other"]);
}

Object store_tile(const Call& call) {
  call.builder.emit(store_operands(call.builder, call["target"], call["value"], call["mask"]));
  return {};
}

template <Function function>
Object atomic(const Call& call) {
  const DType dtype = place_form(call.builder, call["target"]).dtype;
  if (size_in_bytes(dtype) == 1) {
    call.fail("target", text("there are no atomics on {}", name(dtype)), "use i32 or f32");
  }
  const auto [target, value, shape] =
      store_operands(call.builder, call["target"], call["value"], call["mask"]);
  call.builder.emit(tile::Atomic{function, target, value, shape});
  return {};
}

Object print(const Call& call) {
  tile::Print op;
  for (const Object& item : call.rest) {
    if (item.as<String>() == nullptr) {
      op.values.push_back(value_as(call.builder, item, number_form(call.builder, item).dtype));
    } else if (&item == call.rest.data()) {
      op.label = item.as<String>()->value;
    } else {
      call.builder.fail("only the first argument of `print` can be a string",
                        "write pv.print(\"label\", x, y)");
    }
  }
  call.builder.emit(op);
  return {};
}

Object to(const Call& call) { return Tile{convert(call.builder, call.self, call.dtype("dtype"))}; }

Object box(const Call& call) {
  return box_of(call.builder, *call.self.as<View>(), call.items("origin"), call.shape("shape"));
}

constexpr Builtin table[] = {
    {Owner::Pavo, "zeros", "shape, dtype=", zeros},
    {Owner::Pavo, "full", "shape, value, dtype=", full},
    {Owner::Pavo, "arange", "start, stop=", arange},
    {Owner::Pavo, "cdiv", "a, b", cdiv},
    {Owner::Pavo, "abs", "x", maths<Function::Abs>},
    {Owner::Pavo, "exp", "x", maths<Function::Exp>},
    {Owner::Pavo, "exp2", "x", maths<Function::Exp2>},
    {Owner::Pavo, "log", "x", maths<Function::Log>},
    {Owner::Pavo, "log2", "x", maths<Function::Log2>},
    {Owner::Pavo, "sqrt", "x", maths<Function::Sqrt>},
    {Owner::Pavo, "rsqrt", "x", maths<Function::Rsqrt>},
    {Owner::Pavo, "sin", "x", maths<Function::Sin>},
    {Owner::Pavo, "cos", "x", maths<Function::Cos>},
    {Owner::Pavo, "tanh", "x", maths<Function::Tanh>},
    {Owner::Pavo, "erf", "x", maths<Function::Erf>},
    {Owner::Pavo, "floor", "x", maths<Function::Floor>},
    {Owner::Pavo, "ceil", "x", maths<Function::Ceil>},
    {Owner::Pavo, "sigmoid", "x", sigmoid},
    {Owner::Pavo, "maximum", "x, y", pairwise<Function::Max>},
    {Owner::Pavo, "minimum", "x, y", pairwise<Function::Min>},
    {Owner::Pavo, "where", "condition, x, y", where},
    {Owner::Pavo, "sum", "x, axis=, keepdims=", reduce<Function::Add>},
    {Owner::Pavo, "max", "x, axis=, keepdims=", reduce<Function::Max>},
    {Owner::Pavo, "min", "x, axis=, keepdims=", reduce<Function::Min>},
    {Owner::Pavo, "cumsum", "x, axis=", cumsum},
    {Owner::Pavo, "mma", "x, y, acc=", mma},
    {Owner::Pavo, "load", "&source, mask=, other=", load_tile},
    {Owner::Pavo, "store", "&target, value, mask=", store_tile},
    {Owner::Pavo, "atomic_add", "&target, value, mask=", atomic<Function::Add>},
    {Owner::Pavo, "atomic_max", "&target, value, mask=", atomic<Function::Max>},
    {Owner::Pavo, "atomic_min", "&target, value, mask=", atomic<Function::Min>},
    {Owner::Pavo, "print", "*values", print},
    {Owner::Number, "to", "dtype", to},
    {Owner::View, "tile", "origin, shape", box},
};

}  // namespace

std::span<const Builtin> tile_builtins() { return table; }

}  // namespace pavo::front
