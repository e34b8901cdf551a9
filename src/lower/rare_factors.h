// Products with a factor that is usually 1.
//
// `acc * pv.where(grew, rescale, 1.0)[:, None]` multiplies many registers by a few. A thread none
// of whose conditions hold branches round the multiplications.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// The product of `operands`, which are those of the current Mul at `points`, if one is such a
/// factor.
std::optional<Regs> multiply_rarely(Context& context, const tile::Map& product,
                                    const Points& points, const std::vector<Regs>& operands);

}  // namespace pavo::lowering
