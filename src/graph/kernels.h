// From a graph to plain kernels in the language, each with its contract.
#pragma once

#include <map>

#include "graph/graph.h"

namespace pavo::graph {

struct Launch {
  /// Empty if the output is a view of the one input.
  std::string kernel;
  /// The definition. It is empty if an earlier launch has the same kernel.
  std::string source;
  std::vector<Id> inputs;
  /// The shapes in which the kernel takes their elements.
  std::vector<Extents> input_shapes;
  Id output = 0;
  /// The shape in which the kernel writes the output's elements.
  Extents shape;
  /// If not, its proof says only that it is safe, and writes every element once.
  bool has_promise = false;
  bool is_product = false;  ///< On the tensor cores.
};

/// The definitions of the helpers that kernels may call, by name.
std::map<std::string, std::string> helpers();

/// Kernels are named after what they do, with a number from `first_number` on.
std::vector<Launch> write_kernels(const Graph& graph, const std::vector<Id>& outputs,
                                  int first_number);

}  // namespace pavo::graph
