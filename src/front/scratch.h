// The tensors that a program keeps between its launches.
#pragma once

#include <string>

#include "front/builder.h"

namespace pavo::front {

/// Adds a tensor to the contract, named like `stem` but unlike any other. Returns its index.
int declare_scratch(Builder& builder, const std::string& stem, DType dtype, Exprs shape);

/// A scratch tensor takes the name of the first variable that is bound to it.
void name_scratch(Builder& builder, const std::string& variable, const Object& value);

/// `stem`, with a number if a tensor, a scalar or a dim has that name.
std::string unused_name(const Builder& builder, const std::string& stem);

}  // namespace pavo::front
