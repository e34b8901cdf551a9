// Matrix products, each as a `Reduce` of views.
#pragma once

#include "graph/graph.h"

namespace pavo::graph {

/// Over the last `axes` axes of two nodes of one shape. The result has the type of `a`.
Id sum_of_products(Graph& graph, Id a, Id b, int axes);

/// Of [..., m, k] and [..., k, n]. A factor whose tiles would not be aligned boxes is copied first,
/// and a product with too few tiles to fill a GPU is cut along k.
Id matrix_product(Graph& graph, Id a, Id b);

}  // namespace pavo::graph
