// The operations that only move elements. Axes are counted from 0.
#pragma once

#include "graph/graph.h"

namespace pavo::graph {

Id broadcast(Graph& graph, Id x, const Extents& shape);
Id reshape(Graph& graph, Id x, const Extents& shape);
Id permute(Graph& graph, Id x, const std::vector<int>& order);
/// `length` elements of an axis. The step may be negative.
Id slice(Graph& graph, Id x, int axis, int64_t first, int64_t step, int64_t length);
/// `x` at `index`, and `fill` where that is outside it or `condition` fails.
Id reindex_or_fill(Graph& graph, Id x, const Extents& shape, const Exprs& index, double fill,
                   const Expr& condition = Expr::truth(true));
/// A tensor of this shape, in which `x` starts at `before`. Negative amounts crop.
Id pad(Graph& graph, Id x, const Extents& shape, const Extents& before, double fill);
Id concatenate(Graph& graph, const std::vector<Id>& parts, int axis);
/// Fills what is above or below a diagonal of the last two axes.
Id triangle(Graph& graph, Id x, int64_t diagonal, bool upper, double fill);
/// As `torch.gather`.
Id gather(Graph& graph, Id x, int axis, Id indices);
/// As `torch.index_select`, but the axis is replaced by all those of `indices`.
Id take(Graph& graph, Id x, int axis, Id indices);

}  // namespace pavo::graph
