// Kernel files to verdicts: what `pavo check` does.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "front/front.h"
#include "sim/picture.h"
#include "target/target.h"
#include "verify/report.h"

namespace pavo::pipeline {

struct CheckRequest {
  std::vector<std::string> files;
  std::string kernel;  ///< If empty, every kernel.
  /// Each constant, generic and dim applies to the kernels that have it, and some kernel must.
  front::Constants constants;
  NamedIntegers shape;
  const Target* target = &default_target();
  bool pictures = false;
};

struct CheckResult {
  struct Entry {
    std::string file;
    Report report;
    /// By the position of the finding, if they were asked for.
    std::map<size_t, sim::Picture> pictures;
    std::string instance;  ///< Such as "F=bf16 D=64". A generic kernel has an entry for each.

    /// If the kernel leaves all of these launches to its fallback: that, which alone was analysed.
    std::string stand_in;

    /// Such as "gemm[F=bf16]", and names any stand-in.
    std::string title() const;
  };
  std::vector<Entry> kernels;
  /// The errors that belong to no kernel.
  std::vector<Finding> findings;

  Verdict verdict() const;
};

/// Never uses the cache. A fault in the input is a finding, and is not thrown.
CheckResult check(const CheckRequest& request);

/// Moves the dims with `values` from `shape` to `constants`.
void pin_sizes(const front::Interface& interface, NamedIntegers& shape,
               front::Constants& constants);

/// Empty if the kernel has a fault, which is for whoever builds it to report.
std::string fallback_if_valid(const front::Module& module, const std::string& kernel);

/// The kernel called `wanted` or, if that is empty, the module's only one that is not another's
/// fallback. Throws a UserError.
std::string select_kernel(const front::Module& module, const std::string& wanted);

}  // namespace pavo::pipeline
