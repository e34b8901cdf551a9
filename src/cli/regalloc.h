// `pavo regalloc`, once its flags are parsed.
#pragma once

#include <string>
#include <vector>

#include "regalloc/llvm.h"
#include "regalloc/propose.h"
#include "regalloc/verify.h"

namespace pavo::cli {

struct RegallocOptions {
  std::string file;
  std::string kernel;
  std::vector<std::string> allocations;  ///< Files to verify.
  std::string proposer = "search";
  int attempts = 5;
  std::string emit = "report";
  std::string output;
  std::string pairs;
  bool json = false;

  std::string model;
  std::string model_url;
  std::vector<std::string> model_options;
  int64_t reply_tokens = 16'384;
};

/// The verdict on one allocation.
struct AllocationReport {
  std::string source;  ///< A proposer, or a file.
  regalloc::Outcome outcome;
  std::vector<regalloc::Violation> violations;
  std::optional<double> verifier_seconds;
  std::optional<regalloc::Comparison> comparison;
};

int run_regalloc(const RegallocOptions& options);

/// The function must outlive it.
regalloc::Proposer model_proposer(const regalloc::Function& function,
                                  const RegallocOptions& options);

std::string to_json(const regalloc::Function& function,
                    const std::vector<AllocationReport>& reports);
/// One line of a file for fine-tuning.
std::string training_pair(const regalloc::Function& function,
                          const regalloc::Allocation& allocation);

}  // namespace pavo::cli
