// Convolutions, each as a `Reduce` of views.
#pragma once

#include "graph/reductions.h"

namespace pavo::graph {

/// With PyTorch's layouts. `shape` is the result's.
Id convolution(Graph& graph, Id x, Id weight, const Extents& shape, const Window& window,
               int64_t groups);
Id transposed_convolution(Graph& graph, Id x, Id weight, const Extents& shape, const Window& window,
                          int64_t groups);

}  // namespace pavo::graph
