// The loop with a model: plan, select, lower, validate, repair, and now and then criticise.
//
// The model learns only in its context. It sees its best and worst trajectories and the guidance
// that it last wrote for itself, all from the archive, so they carry over to later kernels.
#pragma once

#include "optimizer/model.h"
#include "optimizer/plan.h"
#include "optimizer/run.h"

namespace pavo::optimizer {

struct AgentLimits {
  int64_t tokens = 0;  ///< Read and written, in the whole run.
  int64_t reply_tokens = 0;
  int repairs = 0;
};

/// Goes on from the run's best until a budget is spent. Returns why the model cannot be used, if
/// that is what ended it.
std::optional<std::string> improve_with_model(Run& run, Model& model, Lowerer& lowerer,
                                              const std::vector<Recipe>& recipes,
                                              const AgentLimits& limits, uint64_t seed);

}  // namespace pavo::optimizer
