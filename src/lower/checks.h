// The ghost checks that go with an access.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// Checks that `indices` lie in the memory wherever `mask` holds.
void check_bounds(Context& context, const tile::Memory& memory, const Exprs& indices,
                  const Expr& mask);
/// Checks that a box lies in its buffer, and returns its origin.
Exprs checked_origin(Context& context, const tile::Box& box);
/// Checks that the memory's slot is held, if it has one, and returns the slot's stage or 0.
Expr use_stage(Context& context, const tile::Memory& memory);

/// Fails the current operation unless `holds`. Each {} in `message` is one of `values`.
void check(Context& context, FindingKind kind, const Expr& holds, std::string_view message,
           const Exprs& values, const Exprs& element);

}  // namespace pavo::lowering
