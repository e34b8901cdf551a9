// The layouts that instructions want: for coalesced memory access, and for the tensor cores.
#pragma once

#include "ir/tile.h"
#include "target/matrix.h"

namespace pavo::lowering {

/// Each thread holds runs of up to `vector` elements along `fastest`, and neighbouring lanes hold
/// neighbouring runs.
Layout blocked_layout(const tile::Shape& shape, int threads, int fastest, int64_t vector);
/// The same without vectors, but `lowest` is the first digit of `axis`, and of its own source.
Layout interleaved_layout(tile::Shape shape, int threads, int fastest, int axis, Digit lowest);
/// For a direct-to-LDS load: 4 bytes a lane, in the order in which the buffer stores them.
Layout direct_layout(tile::Shape shape, int threads, int fastest, const tile::Buffer& buffer);
/// For a tile that no instruction has an opinion on.
Layout plain_layout(const tile::Shape& shape, int threads);

/// The part of `layout` that covers `extent` elements of an axis, if only registers are cut off.
std::optional<Layout> sliced_layout(Layout layout, int axis, int64_t extent);

/// How a product (m, k) @ (k, n) is cut into instructions and dealt to a team.
struct ProductPlan {
  int instruction = 0;
  int64_t units_m = 1;  ///< Warps or warpgroups side by side.
  int64_t units_n = 1;
  int64_t repeats_m = 1;  ///< Instructions in each unit.
  int64_t repeats_n = 1;
  int64_t repeats_k = 1;
  int64_t width = 8;  ///< The n of one instruction.
  /// A lane's elements for this many instructions are neighbours along k, so that one vector loads
  /// them. Both factors are in that same order, and a sum does not mind its order.
  int64_t k_together = 1;

  /// The registers of one instruction are consecutive. Those of `left` and `right` repeat along k
  /// first, and those of `result` along n first.
  Layout left() const;
  Layout right() const;
  Layout result() const;
};

/// For an Mma or a Wgmma. Throws a UserError if the target or the team cannot do it.
ProductPlan plan_product(const tile::Kernel& kernel, tile::OpId product, const Target& target);

}  // namespace pavo::lowering
