// The launch's arguments, and what each variant assumes of them.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// The Aligned variant's bound on dims, strides and work. It leaves room in 32 bits for tile
/// offsets and for the sum of two indices.
constexpr int64_t moderate_size = (int64_t{1} << 30) - 1;

/// Passes the tensors, scalars, dims and strides, and sets the variant's guard.
void declare_arguments(Context& context);

/// Has the host compute `value`, an expression of the launch, and returns its variable.
Expr pass_integer(Context& context, const Expr& value, Interval range);

/// Adds an argument, with the register that receives it.
void add_argument(Context& context, LaunchArgument argument, Reg reg = absent);

}  // namespace pavo::lowering
