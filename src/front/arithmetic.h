// Python's operators on numbers and tiles. What is known at compile time is folded.
#pragma once

#include "front/numbers.h"
#include "syntax/tree.h"

namespace pavo::front {

/// Promotes and broadcasts the operands. Not for Convert.
Object elementwise(Builder& builder, Function function, const Objects& operands);

Object unary(Builder& builder, syntax::Operator op, const Object& operand);
/// Comparisons too, and what Python does with tuples, strings, dtypes and None.
Object binary(Builder& builder, syntax::Operator op, const Object& left, const Object& right);

/// Python's `bool(object)`: a bool Integer, or a Bool scalar. Fails for a tile.
Object truth(Builder& builder, const Object& object);

/// accumulator + left @ right. The accumulator may be None.
Object matrix_product(Builder& builder, const Object& left, const Object& right,
                      const Object& accumulator);
/// The shape of a product, once its factors are known to suit each other.
Shape product_shape(const Builder& builder, const Form& left, const Form& right);
ValueId accumulator_value(Builder& builder, const Object& accumulator, const Shape& shape);

}  // namespace pavo::front
