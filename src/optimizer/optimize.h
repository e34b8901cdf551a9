// `pavo optimize`: first the rewrites, then a model if there is one, then the winner again.
#pragma once

#include "optimizer/agent.h"

namespace pavo::optimizer {

struct Request {
  validation::Task task;
  /// Filled in but for what only a worker knows: the card and the target.
  RunRecord record;
  NamedIntegers integers;
  rewriting::Names unaligned;  ///< As in `rewriting::Subject`.
  std::vector<Recipe> recipes;
  std::string archive;
  bool resumes = false;
  uint64_t seed = 0;
  Limits limits;
  int workers = 0;
  std::string ray_address;

  bool rewrites = true;
  std::optional<ModelOptions> model;
  AgentLimits agent_limits;
  Progress progress;
};

struct Summary {
  RunRecord record;
  Attempt winner;
  int64_t attempts = 0;
  /// Why the model could not be used. The winner stands all the same.
  std::optional<std::string> model_failure;
};

/// Throws a UserError if the original cannot run.
Summary optimize(const Request& request);

}  // namespace pavo::optimizer
