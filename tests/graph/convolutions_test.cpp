// No contract covers how a convolution is packed, so many are compared with the plain sum here.
#include "graph/convolutions.h"

#include <gtest/gtest.h>

#include <random>

#include "graph/interpreter.h"
#include "graph/packed_convolution.h"

namespace pavo::graph {
namespace {

struct Drawn {
  Extents input;
  Extents weight;
  Convolution convolution;
};

Drawn draw(std::mt19937& random) {
  const auto from = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const bool is_transposed = from(0, 1) == 1;
  const int64_t groups = from(1, 2);
  const int64_t inputs = from(0, 2) == 0 ? 64 : from(3, 20);
  const int64_t outputs = from(6, 40);
  Drawn drawn{{from(1, 2), groups * inputs},
              is_transposed ? Extents{groups * inputs, outputs} : Extents{groups * outputs, inputs},
              {.groups = groups, .is_transposed = is_transposed}};
  Extents& shape = drawn.convolution.shape = {drawn.input[0], groups * outputs};
  Window& window = drawn.convolution.window;
  for (int64_t axes = from(1, 3); axes > 0; --axes) {
    const int64_t size = window.size.emplace_back(from(1, 4));
    const int64_t stride = window.stride.emplace_back(from(0, 1) == 0 ? 1 : from(2, 3));
    const int64_t reach = (size - 1) * window.dilation.emplace_back(from(1, 2));
    const int64_t padding = window.padding.emplace_back(from(0, 2));
    const int64_t length = drawn.input.emplace_back(from(0, 12) + (is_transposed ? 5 : reach + 1));
    drawn.weight.push_back(size);
    shape.push_back(is_transposed ? (length - 1) * stride - 2 * padding + reach + from(1, stride)
                                  : (length + 2 * padding - reach - 1) / stride + 1);
  }
  return drawn;
}

Id build(Graph& graph, const Drawn& drawn, DType dtype) {
  const auto& [x, weight, shape, window, groups, is_transposed] = drawn.convolution;
  const Id image = graph.input(drawn.input, dtype);
  return (is_transposed ? transposed_convolution : convolution)(
      graph, image, graph.input(drawn.weight, dtype), shape, window, groups);
}

/// Most coordinates are at an edge, where the padding is.
Place draw_place(std::mt19937& random, const Extents& shape) {
  Place place;
  for (const int64_t extent : shape) {
    const int64_t choices[] = {0, extent - 1, static_cast<int64_t>(random() % extent)};
    place.push_back(choices[random() % 3]);
  }
  return place;
}

TEST(Convolution, PackedIsThePlainSum) {
  std::mt19937 random(0);
  int packed_ones = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Drawn drawn = draw(random);
    Graph graph;
    const Id packed = build(graph, drawn, DType::BF16);
    const Id plain = build(graph, drawn, DType::F32);
    const Node& node = graph[packed];
    if (node.places.empty()) continue;
    ++packed_ones;
    for (int sample = 0; sample < 4; ++sample) {
      const Place place = draw_place(random, node.shape);
      ASSERT_EQ(element(graph, packed, place), element(graph, plain, place)) << trial;
      ASSERT_EQ(value_at(node.places, value_at(node.index, place)), place) << trial;
    }
  }
  EXPECT_GT(packed_ones, 90);
}

}  // namespace
}  // namespace pavo::graph
