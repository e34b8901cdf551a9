// The types of numbers: promotion, conversion and broadcasting.
#pragma once

#include <optional>
#include <string>

#include "front/builder.h"

namespace pavo::front {

struct Form {
  DType dtype = DType::Index;
  Shape shape;
  /// A Python literal, which takes the dtype of what it meets.
  bool weak = false;
};

/// Empty if the object is not a number.
std::optional<Form> form_of(const Builder& builder, const Object& object);
/// Fails if the object is not a number.
Form number_form(const Builder& builder, const Object& object);
/// Fails unless the object is an integer scalar. `what` names it, such as "a loop's bound".
void require_integer_scalar(const Builder& builder, const Object& object, std::string_view what);

/// The type that holds both. Arithmetic on it may need a wider one still.
DType promote(const Form& a, const Form& b);
/// The form of a variable that holds either; empty if they differ in shape or in float type.
std::optional<Form> merge_forms(const Form& a, const Form& b);
Shape broadcast_shapes(const Builder& builder, const Shape& a, const Shape& b);

/// Any number as a value of `dtype`. Integers wrap.
ValueId value_as(Builder& builder, const Object& object, DType dtype);
ValueId value_as(Builder& builder, const Object& object, const Form& form);
/// `.to(dtype)`: as `value_as`, but an index must fit wherever `mask` holds.
ValueId convert(Builder& builder, const Object& object, DType dtype, ValueId mask = absent);
/// As `convert`, for what a store may do unasked. `what` names the destination.
ValueId convert_implicitly(Builder& builder, const Object& object, DType dtype, ValueId mask,
                           const std::string& what);

/// Adds leading unit axes, so that a tile has `rank`. Scalars and absent values stay as they are.
ValueId with_rank(Builder& builder, ValueId value, size_t rank);
ValueId broadcast(Builder& builder, ValueId value, const Shape& shape);

struct Bounds {
  Object low;   ///< None, or the least value.
  Object high;  ///< None, or one more than the greatest.
};
/// Emits a tile::Require, unless it plainly holds. Returns the operation, or absent.
tile::OpId require(Builder& builder, tile::Require::Reason reason, std::string subject,
                   const Object& value, const Bounds& bounds = {}, ValueId mask = absent);

}  // namespace pavo::front
