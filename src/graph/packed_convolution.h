// A convolution as a product of boxes, which TMA can feed to the tensor cores.
//
// The input is copied with its channels last and its padding written out, and all its positions are
// then one axis. A tap is a fixed distance along that axis, so
//
//   result[o, p] = sum over taps t and channels c of weight[t, o, c] * input[p + distance(t), c]
//
// for every p. The results are scattered to their places, and those in the padding are dropped.
//
// Strides become channels. Along an axis, each position p stands for several neighbouring inputs
// and several neighbouring outputs, its phases, and the packed weights say how they meet, with
// zeros where they do not. A stride of 2 has two input phases, and a transposed one two output
// phases. Taking more of both than the stride needs widens a product whose channels are too few for
// a tile. So does unfolding an axis, which makes every input of its window a phase.
#pragma once

#include "graph/reductions.h"

namespace pavo::graph {

struct Convolution {
  Id x = 0;
  Id weight = 0;
  Extents shape;
  Window window;
  int64_t groups = 1;
  bool is_transposed = false;
};

/// Empty unless the tensor cores take its type, and each group has enough channels for them.
std::optional<Id> packed_convolution(Graph& graph, const Convolution& convolution);

}  // namespace pavo::graph
