#include "training/cluster/libraries.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/library.h"

namespace pavo::cluster {
namespace {

constexpr const char* how_to_install =
    "install Debian's coinor-libcbc3 and libmetis5, or put conda-forge's coin-or-cbc and metis on "
    "LD_LIBRARY_PATH";

runtime::Library open_first(const char* what, std::initializer_list<const char*> names) {
  std::string error;
  for (const char* name : names) {
    runtime::Library library(name);
    if (library.is_open()) return library;
    if (error.empty()) error = library.error();
  }
  throw runtime::DeviceError(text("planning needs {}: {}", what, error), how_to_install);
}

struct Cbc {
  Cbc() {
    const runtime::Library library =
        open_first("CBC", {"libCbcSolver.so.3", "libCbcSolver.so.3.1", "libCbcSolver.so"});
    library.bind(create, "Cbc_newModel");
    library.bind(destroy, "Cbc_deleteModel");
    library.bind(load, "Cbc_loadProblem");
    library.bind(set_integer, "Cbc_setInteger");
    library.bind(set_parameter, "Cbc_setParameter");
    library.bind(solve, "Cbc_solve");
    library.bind(best, "Cbc_bestSolution");
  }

  void* (*create)() = nullptr;
  void (*destroy)(void*) = nullptr;
  void (*load)(void*, int columns, int rows, const int* starts, const int* row_numbers,
               const double* coefficients, const double* lower, const double* upper,
               const double* costs, const double* row_lower, const double* row_upper) = nullptr;
  void (*set_integer)(void*, int) = nullptr;
  void (*set_parameter)(void*, const char*, const char*) = nullptr;
  int (*solve)(void*) = nullptr;
  double* (*best)(void*) = nullptr;
};

struct Metis {
  Metis() {
    const runtime::Library library = open_first("METIS", {"libmetis.so.5", "libmetis.so"});
    int (*set_defaults)(int32_t*) = nullptr;
    library.bind(set_defaults, "METIS_SetDefaultOptions");
    library.bind(partition, "METIS_PartGraphRecursive");
    // The width of its integers is chosen when it is built, and shows in how far 40 of them reach.
    std::array<int32_t, 80> options{};
    set_defaults(options.data());
    if (options.back() != 0) {
      throw runtime::DeviceError(text("`{}` has 64-bit indices, not 32-bit ones", library.path()),
                                 how_to_install);
    }
  }

  int (*partition)(const int32_t* vertices, const int32_t* weights_each, const int32_t* starts,
                   const int32_t* neighbours, const int32_t* weights, const int32_t* sizes,
                   const int32_t* edge_weights, const int32_t* parts, const float* shares,
                   const float* tolerances, const int32_t* options, int32_t* cut,
                   int32_t* part_of) = nullptr;
};

}  // namespace

std::vector<double> solve(const MixedIntegerProgram& program) {
  static const Cbc cbc;
  const auto count = static_cast<int>(program.variables.size());
  std::vector<std::vector<std::pair<int, double>>> columns(count);
  std::vector<double> limits;
  for (const auto& [terms, limit] : program.constraints) {
    for (const auto& [variable, coefficient] : terms)
      columns[variable].emplace_back(static_cast<int>(limits.size()), coefficient);
    limits.push_back(limit);
  }
  std::vector<int> starts{0};
  std::vector<int> rows;
  std::vector<double> coefficients;
  std::vector<double> costs;
  for (int variable = 0; variable < count; ++variable) {
    for (const auto& [row, coefficient] : columns[variable]) {
      rows.push_back(row);
      coefficients.push_back(coefficient);
    }
    starts.push_back(static_cast<int>(rows.size()));
    costs.push_back(-program.variables[variable].gain);
  }

  const std::unique_ptr<void, void (*)(void*)> model(cbc.create(), cbc.destroy);
  cbc.load(model.get(), count, static_cast<int>(limits.size()), starts.data(), rows.data(),
           coefficients.data(), nullptr, nullptr, costs.data(), nullptr, limits.data());
  for (int variable = 0; variable < count; ++variable) {
    if (program.variables[variable].is_integer) cbc.set_integer(model.get(), variable);
  }
  cbc.set_parameter(model.get(), "log", "0");
  cbc.set_parameter(model.get(), "slog", "0");
  cbc.set_parameter(model.get(), "preprocess", "off");
  cbc.solve(model.get());
  const double* values = cbc.best(model.get());
  expect(values != nullptr, "CBC found no solution to a feasible program");
  return {values, values + count};
}

std::vector<bool> cut_off(const Graph& graph, std::array<double, 2> shares) {
  static const Metis metis;
  std::vector<int32_t> starts{0};
  std::vector<int32_t> neighbours;
  std::vector<int32_t> edge_weights;
  std::vector<int32_t> weights;
  for (size_t vertex = 0; vertex < graph.vertices.size(); ++vertex) {
    for (const Graph::Edge& edge : graph.edges[vertex]) {
      neighbours.push_back(edge.to);
      edge_weights.push_back(edge.weight);
    }
    starts.push_back(static_cast<int32_t>(neighbours.size()));
    weights.insert(weights.end(), graph.vertices[vertex].begin(), graph.vertices[vertex].end());
  }
  const auto first = static_cast<float>(shares[0]);
  const auto second = static_cast<float>(shares[1]);
  const std::array targets{first, second, 1 - first, 1 - second};
  const std::array tolerances{1.05F, 1.05F};
  const auto count = static_cast<int32_t>(graph.vertices.size());
  const int32_t two = 2;
  int32_t cut = 0;
  std::vector<int32_t> parts(count);
  const int status = metis.partition(&count, &two, starts.data(), neighbours.data(), weights.data(),
                                     nullptr, edge_weights.data(), &two, targets.data(),
                                     tolerances.data(), nullptr, &cut, parts.data());
  expect(status == 1, "METIS refused a graph");
  std::vector<bool> result;
  for (const int32_t part : parts) result.push_back(part == 0);
  return result;
}

}  // namespace pavo::cluster
