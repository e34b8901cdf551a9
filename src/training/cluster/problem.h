// What the planner is given: a model, a workload and a fleet. Quantities are in bytes, seconds and
// floating-point operations.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/source.h"
#include "training/cluster/lengths.h"

namespace pavo::cluster {

/// Weights, activations, the cache and gradients on the wire are in 16 bits.
constexpr double element_bytes = 2;
/// The part of a card's memory that a plan may fill.
constexpr double usable_memory = 0.9;

struct Card {
  std::string name;
  double memory = 0;
  double flops = 0;
  double bandwidth = 0;
  double link = 0;  ///< To another GPU of its node, one way.
  /// The shares of the peaks that real work reaches.
  double compute_efficiency = 0.6;
  double memory_efficiency = 0.8;
  /// What a layer of a decode step takes, however little work it has.
  double layer_seconds = 40e-6;

  double reached_flops() const { return flops * compute_efficiency; }
  double reached_bandwidth() const { return bandwidth * memory_efficiency; }
};

/// Nodes that are alike.
struct Group {
  Card card;
  int gpus = 0;  ///< In each node.
  int nodes = 0;
  double network = 0;           ///< Of one node, one way.
  std::optional<double> price;  ///< Of one GPU for an hour.
  std::string zone;

  int all_gpus() const { return gpus * nodes; }
};

struct Fleet {
  std::vector<Group> groups;
  double between_zones = 0;

  int gpus() const;
  /// For an hour. Empty if a group has no price.
  std::optional<double> price() const;
  /// With so many nodes of each group, and without the groups that have none.
  Fleet part(const std::vector<int>& nodes) const;
  /// The slowest link that data must cross to reach every GPU.
  double slowest_link() const;
};

/// A dense decoder.
struct Model {
  int layers = 0;
  int hidden = 0;
  int intermediate = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int vocabulary = 0;
  bool is_gated = true;
  bool ties_embeddings = false;

  double layer_parameters() const;
  /// Of the embedding, and of the output layer.
  double table_parameters() const { return 1.0 * vocabulary * hidden; }
  double parameters() const;
  /// In one layer, for one query and one key.
  double attention_flops() const { return 4.0 * heads * head_size; }
  /// The sizes of tensor group that divide it and fit in so many GPUs: powers of two.
  std::vector<int> tensor_sizes(int gpus) const;
};

struct Workload {
  int batch = 0;  ///< Rollouts in a training step.
  int prompt = 0;
  int staleness = 0;
  double reward_seconds = 0;
  std::shared_ptr<const Lengths> lengths;
  int group_size = 1;  ///< Rollouts for each prompt. It changes no cost.

  /// Generated for one step.
  double tokens() const { return batch * lengths->mean(); }
  double longest_sequence() const { return static_cast<double>(prompt + lengths->most()); }
};

struct Problem {
  Model model;
  Workload workload;
  Fleet fleet;
  Span model_span;  ///< Where the file names the model.
  std::string model_path;
  /// The only size of tensor group that a side may have, if any.
  std::optional<int> training_tensor;
  std::optional<int> replica_tensor;
  /// As in `pavo train`: each GPU holds the whole model, and a trainer all of its optimiser's
  /// state.
  bool has_whole_copies = false;

  /// Both sides stand still while new weights are broadcast.
  double transfer_seconds() const {
    return element_bytes * model.parameters() / fleet.slowest_link();
  }
};

/// The time that each GPU of a ring takes to sum so many bytes with the others.
inline double all_reduce_seconds(double bytes, int members, double bandwidth) {
  return 2.0 * (members - 1) / members * bytes / bandwidth;
}

}  // namespace pavo::cluster
