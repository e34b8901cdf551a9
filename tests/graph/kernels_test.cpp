#include "graph/kernels.h"

#include <gmock/gmock.h>

#include "graph/convolutions.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Kernels : public testing::Test {
 protected:
  Id input(Extents shape) { return graph.input(std::move(shape), DType::BF16); }
  Id map(std::string_view function, std::vector<Id> operands) {
    return graph.map(function_named(function), std::move(operands), DType::BF16);
  }
  Id convolved() {
    const Id x = input({8, 64, 32, 32});
    return convolution(graph, x, input({128, 64, 3, 3}), {8, 128, 30, 30},
                       {{3, 3}, {1, 1}, {0, 0}, {1, 1}}, 1);
  }
  std::vector<std::string> names(Id output) const {
    std::vector<std::string> found;
    for (const Launch& launch : write_kernels(graph, {output}, 0)) found.push_back(launch.kernel);
    return found;
  }
  Launch last(Id output) const { return write_kernels(graph, {output}, 0).back(); }

  Graph graph;
};

TEST_F(Kernels, AxesMergeAsFarAsEveryTensorAllows) {
  const Launch launch = last(map("add", {input({4, 6, 126, 126}), input({6, 1, 1})}));
  EXPECT_THAT(launch.shape, ElementsAre(4, 6, 126 * 126));
  EXPECT_THAT(launch.input_shapes[0], ElementsAre(4, 6, 126 * 126));
  EXPECT_THAT(last(permute(graph, input({3, 5, 7}), {2, 0, 1})).shape, ElementsAre(7, 15));
  EXPECT_THAT(last(slice(graph, input({5, 8}), 1, 0, 1, 7)).shape, ElementsAre(5, 7));
}

TEST_F(Kernels, AScannedAxisStaysApart) {
  const Id scanned = graph.scan(input({2, 3, 40}), 2, DType::F32);
  EXPECT_THAT(names(map("exp", {scanned})), ElementsAre("scan_0"));
  EXPECT_THAT(last(scanned).shape, ElementsAre(6, 40));
}

TEST_F(Kernels, AConvolutionTakesABiasButNoResidual) {
  EXPECT_THAT(names(map("add", {convolved(), input({128, 1, 1})})),
              ElementsAre("map_0", "map_1", "product_2"));
  EXPECT_THAT(names(map("add", {convolved(), input({8, 128, 30, 30})})),
              ElementsAre("map_0", "map_1", "product_2", "map_3"));
}

TEST_F(Kernels, OnlyAReductionWithFewBlocksHasTwoStages) {
  const auto stages = [&](const Extents& shape, int axis) {
    return names(reduce_axes(graph, Combine::Sum, input(shape), {axis}, DType::F32)).size();
  };
  EXPECT_EQ(stages({16384, 4096}, 1), 1);
  EXPECT_EQ(stages({16384, 4096}, 0), 2);
  EXPECT_EQ(stages({4, 1 << 20}, 1), 2);
}

TEST_F(Kernels, WhatNoTripChangesIsLoadedBeforeTheLoop) {
  const Id terms = map("sub", {input({4096, 4096}), input({4096, 1})});
  const std::string source = last(reduce_axes(graph, Combine::Max, terms, {1}, DType::F32)).source;
  EXPECT_THAT(source.substr(source.find("for first")), Not(HasSubstr("b[")));
}

TEST_F(Kernels, PaddingAlongARepeatedAxisIsNotLost) {
  const Id rows = pad(graph, broadcast(graph, input({64}), {60, 64}), {64, 64}, {0, 0}, 0);
  EXPECT_THAT(last(rows).source, HasSubstr("pv.where"));
}

}  // namespace
}  // namespace pavo::graph
