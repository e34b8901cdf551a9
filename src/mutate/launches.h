// Shapes and inputs at which to simulate a kernel, chosen without the prover's help.
#pragma once

#include <optional>
#include <vector>

#include "base/finding.h"
#include "ir/tile.h"
#include "mutate/random.h"

namespace pavo::mutate {

/// The least shape, ragged ones, one that is long in each dim, and some at random; all of them meet
/// `kernel`'s requirements. Sizes are in the tiles of `original`, which it is a mutant of.
std::vector<Witness> testing_launches(const tile::Kernel& kernel, const tile::Kernel& original,
                                      Random& random);

/// What a quick numerical test would use: two whole tiles of each dim, or else one.
std::optional<Witness> round_launch(const tile::Kernel& kernel, Random& random);

}  // namespace pavo::mutate
