// What turns the interpreter's raw operations into a well-formed kernel, in the order it runs.
#pragma once

#include <optional>
#include <set>

#include "ir/tile.h"

namespace pavo::front {

/// Drops each of the given Requires whose value derives from loaded data, since data wraps.
void drop_data_narrowings(tile::Kernel& kernel, const std::set<tile::OpId>& narrowings);

/// Moves the tiles, loads and control flow that precede the grid loop to the start of its body.
void sink_into_grid(tile::Kernel& kernel);

/// Numbers operations and values in program order, and sets their parents and definers. Drops
/// constants that nothing reads, and values that a loop or a branch passes on to no one.
void renumber(tile::Kernel& kernel);

/// Refuses an access whose index or mask has a formula that later stages could not work through.
void limit_formulas(const tile::Kernel& kernel);

/// Sets `per_thread`, and refuses collective operations that threads might reach apart.
void mark_per_thread(tile::Kernel& kernel);

/// Checks roles and pipes, sets the block's warps, and gives every buffer and pipe its own name.
void check_structure(tile::Kernel& kernel, std::optional<int> declared_warps);

}  // namespace pavo::front
