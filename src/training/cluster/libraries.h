// The planner's two solvers, CBC and METIS. They are opened when first used, so that Pavo installs
// without them, and a DeviceError says how to get one that is missing.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace pavo::cluster {

/// Maximises a sum of variables, none of which is negative.
struct MixedIntegerProgram {
  struct Variable {
    double gain = 0;
    bool is_integer = false;
  };
  /// The sum of each coefficient times its variable is at most `limit`.
  struct Constraint {
    std::vector<std::pair<int, double>> terms;
    double limit = 0;
  };
  std::vector<Variable> variables;
  std::vector<Constraint> constraints;
};

/// The program must be bounded, and feasible.
std::vector<double> solve(const MixedIntegerProgram& program);

struct Graph {
  struct Edge {
    int32_t to = 0;
    int32_t weight = 0;
  };
  std::vector<std::array<int32_t, 2>> vertices;  ///< Two weights of each.
  std::vector<std::vector<Edge>> edges;          ///< Of each vertex, so every edge stands twice.
};

/// Whether each vertex is in a part that has about these shares of the two weights, and is cut off
/// by light edges.
std::vector<bool> cut_off(const Graph& graph, std::array<double, 2> shares);

}  // namespace pavo::cluster
