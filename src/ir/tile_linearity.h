// Which products are not linear in a sum.
//
// Scaling a sum keeps its terms, so `acc * 2.0 + acc` has each term twice. But `acc * acc * acc`,
// as in GELU, is no more a scaled `acc` than `tanh(acc)` is. The prover and the simulator both
// treat such a product as a function of the sum.
#pragma once

#include "ir/tile.h"

namespace pavo::tile {

/// For each operation: whether it is a Mul whose factors both come, element by element, from one
/// result of a reduction, a matrix product, a loop or a load of shared memory.
std::vector<bool> nonlinear_products(const Kernel& kernel);

}  // namespace pavo::tile
