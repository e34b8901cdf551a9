// Moves a thread's registers to or from memory with the widest instructions that fit: ldmatrix or
// stmatrix, else vectors, else single elements. It sees only addresses, so it serves every layout.
#pragma once

#include <functional>

#include "lower/context.h"

namespace pavo::lowering {

struct Transfer {
  Space space = Space::Shared;
  int tensor = absent;
  DType dtype = DType::F32;
  Points points;
  /// One for each point.
  Exprs addresses;
  Exprs masks;
  /// The addresses of any other points. Only with this can a lane give another lane's address, as
  /// ldmatrix and stmatrix need.
  std::function<Exprs(const Points&)> locate;
};

/// Where masked, the result is `fill`, or 0 if that is empty.
Regs load(Context& context, const Transfer& transfer, const Regs& fill = {});
void store(Context& context, const Transfer& transfer, const Regs& sources);

/// Whether the `count` elements from `first` on are consecutive, and aligned as one vector.
bool is_vector(const Context& context, const Transfer& transfer, size_t first, size_t count);

}  // namespace pavo::lowering
