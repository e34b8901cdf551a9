// Chooses how to tile a matrix product on Hopper, from a model and with nothing timed.
//
// The model knows whole waves of tiles, and what bounds a step along k: the tensor cores, shared
// memory, L2 or memory. Its constants are fitted to timings of `pavo.ops.matmul` at 76 shapes on
// an H200, so they stand for power as well as for latency.
#pragma once

#include <cstdint>
#include <span>

namespace pavo::search {

struct ProductTiling {
  int64_t height = 0;
  int64_t width = 0;
  int64_t depth_bytes = 0;   ///< Of a row, in one step.
  bool takes_turns = false;  ///< Two warpgroups alternate, which hides all but the last epilogue.
  int64_t cluster_rows = 1;
  int64_t cluster_columns = 1;
};

struct ProductShape {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k_bytes = 0;
  double finishing_cycles = 0;  ///< A multiprocessor's, for each element, beyond storing it.
  bool may_split = false;       ///< Whether a second launch may add up parts of k.
};

struct ProductPlan {
  size_t tiling = 0;
  int64_t parts = 1;
  int64_t steps = 0;  ///< Of each part. The last may have fewer, but has some.
};

/// No size is 0, and there is at least one tiling.
ProductPlan choose_product(std::span<const ProductTiling> tilings, const ProductShape& shape,
                           int64_t processors);

}  // namespace pavo::search
