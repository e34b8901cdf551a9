#include "front/numbers.h"

#include <algorithm>
#include <cmath>

namespace pavo::front {
namespace {

ValueId convert_value(Builder& builder, ValueId value, DType to) {
  const DType from = builder.dtype(value);
  if (from == to) return value;
  const auto through = [&](DType middle) {
    return convert_value(builder, convert_value(builder, value, middle), to);
  };
  if (from == DType::Bool && to != DType::Index) return through(DType::Index);
  const bool has_narrow_float = is_fp8(from) || is_fp8(to) || (is_float(from) && !is_integer(to));
  if (has_narrow_float && from != DType::F32 && to != DType::F32) return through(DType::F32);
  if (is_float(from) && to == DType::Index) return through(DType::I64);
  if (to != DType::Bool) {
    return builder.emit_value(tile::Map{Function::Convert, {value}}, to, builder.shape(value));
  }
  if (is_integer(from) && from != DType::Index) return through(DType::Index);
  const ValueId zero = builder.emit_value(tile::Constant{}, from, {});
  return builder.emit_value(tile::Map{Function::NotEqual, {value, zero}}, to, builder.shape(value));
}

ValueId constant(Builder& builder, const Object& object, DType dtype, const Shape& shape) {
  const double real = literal_real(object).value();
  tile::Constant result;
  if (is_float(dtype)) {
    result.real = round_to(dtype, static_cast<float>(real));
  } else if (dtype == DType::Bool) {
    result.integer = real != 0 ? 1 : 0;
  } else {
    const bool fits = literal(object) || std::fabs(real) < 0x1p63;
    if (fits) result.integer = literal(object) ? *literal(object) : static_cast<int64_t>(real);
    const Interval range = range_of(dtype);
    if (!fits || result.integer < range.low || result.integer > range.high) {
      builder.fail(text("{} does not fit in {}", builder.describe(object), name(dtype)),
                   "use a value in the type's range, or a wider type");
    }
  }
  return builder.emit_value(result, dtype, shape);
}

}  // namespace

std::optional<Form> form_of(const Builder& builder, const Object& object) {
  if (const auto* value = object.as<Tile>()) {
    return Form{builder.dtype(value->id), builder.shape(value->id)};
  }
  if (const auto* integer = object.as<Integer>()) {
    return Form{integer->is_bool ? DType::Bool : DType::Index, {}, integer->value.is_constant()};
  }
  if (object.as<Real>() != nullptr) return Form{DType::F32, {}, true};
  return std::nullopt;
}

Form number_form(const Builder& builder, const Object& object) {
  if (std::optional<Form> form = form_of(builder, object)) return *form;
  const bool in_memory = object.as<View>() != nullptr || object.as<Gather>() != nullptr;
  builder.fail(text("expected a number or a tile, but this is {}", builder.describe(object)),
               in_memory
                   ? "read it with pv.load(...); there are no pointers, so write `x[i]` for `x + i`"
               : object.is_none() ? "a helper without `return`, and a store, give None"
                                  : "only numbers and tiles take part in arithmetic");
}

void require_integer_scalar(const Builder& builder, const Object& object, std::string_view what) {
  const std::optional<Form> form = form_of(builder, object);
  if (form && !is_float(form->dtype) && form->shape.empty()) return;
  builder.fail(text("{} must be one integer, but this is {}", what, builder.describe(object)),
               form && is_float(form->dtype) ? "`/` gives a float; divide with `//` or pv.cdiv"
                                             : "use an integer scalar");
}

DType promote(const Form& a, const Form& b) {
  if (a.dtype == b.dtype) return a.dtype;
  if (!is_float(a.dtype) && !is_float(b.dtype)) return DType::Index;
  if (!is_float(a.dtype)) return b.dtype;
  if (!is_float(b.dtype)) return a.dtype;
  if (a.weak || b.weak) return a.weak ? b.dtype : a.dtype;
  return DType::F32;
}

std::optional<Form> merge_forms(const Form& a, const Form& b) {
  if (a.shape != b.shape && !a.shape.empty() && !b.shape.empty()) return std::nullopt;
  if (a.dtype != b.dtype && is_float(a.dtype) && is_float(b.dtype) && !a.weak && !b.weak) {
    return std::nullopt;
  }
  return Form{promote(a, b), a.shape.empty() ? b.shape : a.shape};
}

Shape broadcast_shapes(const Builder& builder, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& extent = result[result.size() - shorter.size() + i];
    if (extent != shorter[i] && extent != 1 && shorter[i] != 1) {
      builder.fail(text("the shapes {} and {} do not broadcast", spell(a), spell(b)),
                   "shapes line up at their last axes; add an axis with [:, None] or [None, :]");
    }
    extent = std::max(extent, shorter[i]);
  }
  return result;
}

ValueId value_as(Builder& builder, const Object& object, DType dtype) {
  if (number_form(builder, object).weak) return constant(builder, object, dtype, {});
  const auto* integer = object.as<Integer>();
  if (integer == nullptr) return convert_value(builder, object.as<Tile>()->id, dtype);
  return convert_value(builder,
                       dtype == DType::Bool ? builder.bool_value(integer->value)
                                            : builder.index_value(integer->value),
                       dtype);
}

ValueId value_as(Builder& builder, const Object& object, const Form& form) {
  if (number_form(builder, object).weak) return constant(builder, object, form.dtype, form.shape);
  return broadcast(builder, value_as(builder, object, form.dtype), form.shape);
}

ValueId convert(Builder& builder, const Object& object, DType dtype, ValueId mask) {
  const Form form = number_form(builder, object);
  const Interval range = range_of(dtype);
  if (is_integer(form.dtype) && is_integer(dtype) && !form.weak &&
      !range_of(form.dtype).within(range.low, range.high) && range.bounded()) {
    builder.narrowings.insert(require(builder, tile::Require::Reason::InRange,
                                      text("the integer converted to {}", name(dtype)), object,
                                      {Integer{range.low}, Integer{range.high + 1}}, mask));
  }
  return value_as(builder, object, dtype);
}

ValueId convert_implicitly(Builder& builder, const Object& object, DType dtype, ValueId mask,
                           const std::string& what) {
  const Form form = number_form(builder, object);
  const bool widens =
      form.dtype == DType::Index || size_in_bytes(form.dtype) < size_in_bytes(dtype);
  const bool exact_literal =
      form.weak &&
      (dtype == DType::Bool
           ? literal_real(object) == 0.0 || literal_real(object) == 1.0
           : is_float(dtype) || std::trunc(*literal_real(object)) == literal_real(object));
  if (form.dtype == dtype || exact_literal || (is_float(form.dtype) && is_float(dtype)) ||
      (is_integer(form.dtype) && is_integer(dtype) && widens)) {
    return convert(builder, object, dtype, mask);
  }
  const Finding refusal{
      FindingKind::Type, builder.span,
      text("{} holds {}, but this is {}", what, name(dtype), builder.describe(object)),
      form.weak ? "write a literal of that type" : text("convert it with .to(pv.{})", name(dtype))};
  // The `total` of `total = 0` is an integer until the loop is seen to add floats to it.
  if (form.weak || !builder.in_loop()) throw UserError(refusal);
  builder.doubts.push_back(refusal);
  return value_as(builder, object, dtype);
}

ValueId with_rank(Builder& builder, ValueId value, size_t rank) {
  if (value == absent) return value;
  Shape shape = builder.shape(value);
  if (shape.empty()) return value;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return broadcast(builder, value, shape);
}

ValueId broadcast(Builder& builder, ValueId value, const Shape& shape) {
  const Shape source = builder.shape(value);
  if (source == shape) return value;
  tile::Rearrange rearrange{value};
  for (size_t axis = 0; axis < source.size(); ++axis) {
    const size_t from = shape.size() - source.size() + axis;
    rearrange.axes.push_back({source[axis] == shape[from] ? static_cast<int>(from) : absent});
  }
  return builder.emit_value(rearrange, builder.dtype(value), shape);
}

tile::OpId require(Builder& builder, tile::Require::Reason reason, std::string subject,
                   const Object& value, const Bounds& bounds, ValueId mask) {
  // A contract's arithmetic is total, and nothing evaluates it on a device.
  if (builder.mode == Mode::Contract) return absent;
  if (const auto* integer = value.as<Integer>()) {
    const Expr& x = integer->value;
    const auto* low = bounds.low.as<Integer>();
    const auto* high = bounds.high.as<Integer>();
    const bool holds = (reason != tile::Require::Reason::NonZero || equal(x, 0).is_false()) &&
                       (bounds.low.is_none() || (low != nullptr && (low->value <= x).is_true())) &&
                       (bounds.high.is_none() || (high != nullptr && (x < high->value).is_true()));
    if (holds) return absent;
  }
  if (builder.mode == Mode::Module) {
    builder.fail(text("{} may be out of range, which only a kernel can check", subject),
                 "compute this inside the kernel");
  }
  const auto index = [&](const Object& object) {
    return object.is_none() ? absent : value_as(builder, object, DType::Index);
  };
  tile::Require op{reason, std::move(subject), index(value), index(bounds.low), index(bounds.high)};
  op.shape = builder.shape(op.value);
  if (mask != absent) op.shape = broadcast_shapes(builder, op.shape, builder.shape(mask));
  op.value = with_rank(builder, op.value, op.shape.size());
  op.mask = with_rank(builder, mask, op.shape.size());
  return builder.emit(std::move(op));
}

}  // namespace pavo::front
