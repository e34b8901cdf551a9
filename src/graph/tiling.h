// Which of a group's axes a block holds many elements of.
#pragma once

#include "graph/group.h"

namespace pavo::graph {

constexpr int64_t elements_of_a_tile = 2048;
/// To fill a GPU.
constexpr int64_t enough_blocks = 1024;

struct TiledAxis {
  Axis axis;
  int64_t tile = 1;
  bool may_change = false;  ///< The optimiser may choose another size.

  bool is_ragged() const { return may_change || axis.extent % tile != 0; }
};
/// The axes of a tile, outermost first. Along any other axis it has one element.
using Frame = std::vector<TiledAxis>;
const TiledAxis* find(const Frame& frame, const Axis& axis);

/// For a map, a reduction or a scan. At most one reduced axis is tiled.
Frame tile_elementwise(const Graph& graph, const Group& group);

/// How many tiles cover these axes.
int64_t count_tiles(const Frame& frame, const std::vector<Axis>& axes);

/// A sum of products in which each factor has an axis that the other lacks.
struct ProductTiling {
  /// Steps. The left factor does not depend on the columns, nor the right one on the rows.
  int left = 0;
  int right = 0;
  TiledAxis rows;
  TiledAxis columns;
  TiledAxis depth;
  bool on_tensor_cores = true;
};
std::optional<ProductTiling> tile_product(const Graph& graph, const Group& group);

}  // namespace pavo::graph
