// The cost model of training.
//
// A trainer is `data` copies of one pipeline. Each stage of it is a tensor group within a node. The
// copies of a stage lie side by side, and a group's stages fill as few of its nodes as they can.
#pragma once

#include <optional>
#include <vector>

#include "training/cluster/problem.h"

namespace pavo::cluster {

/// For a parameter: itself and its f32 gradient; and Adam's state, which the copies share out.
constexpr double resident_bytes = 6;
constexpr double optimiser_bytes = 12;

struct Stage {
  int group = 0;
  int tensor = 1;
  int layers = 0;
};

/// What a batch gives the trainer to do, with its prompts.
struct BatchWork {
  double tokens = 0;
  double squares = 0;  ///< The sum of the sequences' squared lengths.
  double longest = 0;
};

struct Trainer {
  int data = 1;
  std::vector<Stage> stages;  ///< Those of one group are together, and of one size.
  double seconds = 0;         ///< For the expected batch.

  int gpus_of(int group) const;
  /// Of a node, the GPUs that whole tensor groups can fill.
  int gpus_in_node(const Fleet& fleet, int group) const;
};

BatchWork expected_work(const Workload& workload);

/// Sequences are packed into microbatches, each of which must hold the longest.
double microbatch_tokens(const Workload& workload);

/// On each GPU of that stage.
double stage_bytes(const Problem& problem, const Trainer& trainer, size_t stage);
double step_seconds(const Problem& problem, const Trainer& trainer, const BatchWork& work);

/// Gives these stages their layers, so that the slowest is as fast as memory allows. Empty if the
/// model does not fit.
std::optional<Trainer> with_layers(const Problem& problem, Trainer trainer, const BatchWork& work);

}  // namespace pavo::cluster
