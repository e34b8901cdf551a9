// The form in which `stage` leaves a product's factors, and from which other rewrites go on:
//
//   pv.sync()
//   pv.store(x, pv.load(...))
//   pv.store(y, pv.load(...))
//   pv.sync()
#pragma once

#include <optional>
#include <vector>

#include "rewrite/flow.h"

namespace pavo::rewriting {

/// `name = pv.mma(...)`.
bool is_product(const Statement& statement);

struct Fill {
  std::string buffer;
  Expression value;
};

/// The fills of the group that starts at `position`, or none. It is two statements longer.
std::vector<Fill> fills_at(const Draft& draft, const Block& block, size_t position);

/// The fill as one asynchronous copy into `target`, if it is a load that can be one.
std::optional<Statement> as_copy(const Draft& draft, const Fill& fill, const Expression& target,
                                 bool may_use_tma);

/// Removes `name = pv.shared(...)` from the kernel's body, and returns the call.
Expression take_declaration(Draft& draft, const std::string& name);

}  // namespace pavo::rewriting
