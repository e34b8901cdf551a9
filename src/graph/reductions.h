// Reductions and pooling, each as a `Reduce` of views.
#pragma once

#include "graph/graph.h"

namespace pavo::graph {

/// Over any axes, which the result lacks. One with too few results to fill a GPU has two stages.
Id reduce_axes(Graph& graph, Combine combine, Id x, const std::vector<int>& axes, DType dtype);

/// One entry for each of a tensor's trailing axes, along which the window slides.
struct Window {
  Extents size;
  Extents stride;
  Extents padding;
  Extents dilation;
};

/// Combines what each window has of `x`. A sum is f32.
Id pool(Graph& graph, Combine combine, Id x, const Extents& shape, const Window& window);
/// The same for the windows of adaptive pooling, along the last `axes` axes.
Id adaptive_pool(Graph& graph, Combine combine, Id x, const Extents& shape, int axes);
/// How many elements each window has, if `margin` more on each side count.
Id window_counts(Graph& graph, const Extents& from, const Extents& to, const Window& window,
                 const Extents& margin);
Id adaptive_counts(Graph& graph, const Extents& from, const Extents& to);

}  // namespace pavo::graph
