// `object[index]` and `object.T`, for tuples, tiles and views.
#pragma once

#include "front/builder.h"

namespace pavo::front {

/// A view with an index for every axis gives a Gather; nothing is loaded here.
Object subscript(Builder& builder, const Object& object, const Object& index);

Object transposed(Builder& builder, const Object& object);

}  // namespace pavo::front
