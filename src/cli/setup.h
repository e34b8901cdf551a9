// What `run`, `bench` and `optimize` make of their shared flags.
#pragma once

#include <string>

#include "cli/options.h"
#include "optimizer/recipe.h"
#include "pipeline/workspace.h"

namespace pavo::cli {

struct Setup {
  explicit Setup(const Options& options);

  /// The inputs that no --input gave.
  void draw_inputs(uint64_t seed);
  /// Such as "gemm at M=1 N=2 K=3 on cuda:0 (NVIDIA H100, sm_90a)".
  std::string title();
  /// The same without the device.
  std::string launch_title();

  front::Module module;
  NamedIntegers shape;         ///< --shape, less the dims with `values`.
  front::Constants constants;  ///< Those dims, and -D.
  pipeline::Kernel kernel;
  runtime::Device device;
  runtime::Workload workload;
};

/// Pavo's own, those of $PAVO_RECIPES and those of --recipes.
std::vector<optimizer::Recipe> recipes_of(const Options& options);
std::string archive_of(const Options& options);

/// The index of the tensor that `flag` names. Throws a UserError.
int tensor_named(const Contract& contract, const std::string& name, std::string_view flag);
/// Refuses to write over a kernel's source file.
void protect_sources(const front::Module& module, const std::string& output);
/// Standard output and standard error.
pipeline::Console terminal();
/// Such as "M=1 N=2".
std::string spell(const NamedIntegers& values);

}  // namespace pavo::cli
