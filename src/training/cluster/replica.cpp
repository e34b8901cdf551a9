#include "training/cluster/replica.h"

namespace pavo::cluster {
namespace {

constexpr double most_slots = 256;
constexpr double working_bytes = 2e9;
constexpr double all_reduce_latency = 10e-6;
/// The cache is planned for a mix of rollouts that is this much older than the average one.
constexpr double age_margin = 1.25;

}  // namespace

std::optional<Replica> make_replica(const Problem& problem, int group, int tensor) {
  const Model& model = problem.model;
  const Workload& workload = problem.workload;
  const Lengths& lengths = *workload.lengths;
  const Card& card = problem.fleet.groups[group].card;

  // With more GPUs than KV heads, some hold the same head.
  const double token_bytes =
      2 * element_bytes * model.layers * model.head_size * std::max(1, model.kv_heads / tensor);
  const double room =
      usable_memory * card.memory - element_bytes * model.parameters() / tensor - working_bytes;
  Replica replica{.group = group, .tensor = tensor, .cache_tokens = room / token_bytes};
  const double spare_tokens = replica.cache_tokens - workload.longest_sequence();
  if (spare_tokens < 0) return std::nullopt;
  const double mean_age = lengths.mean_square() / (2 * lengths.mean());
  const double slot_tokens = workload.prompt + std::max(lengths.mean(), age_margin * mean_age);
  replica.slots = static_cast<int>(std::min(most_slots, 1 + spare_tokens / slot_tokens));

  const double flops = card.reached_flops() * tensor;
  const double in_layers = model.layers * model.layer_parameters();
  const double multiplied = in_layers + model.table_parameters();
  const double attention = model.layers * model.attention_flops() / flops;
  replica.overhead = model.layers * (card.layer_seconds + (tensor > 1) * 2 * all_reduce_latency);
  replica.weights = element_bytes * multiplied / tensor / card.reached_bandwidth();
  replica.compute = 2 * multiplied / flops;
  replica.exchange =
      2 * model.layers * all_reduce_seconds(element_bytes * model.hidden, tensor, card.link);
  replica.context = std::max(token_bytes / card.reached_bandwidth(), attention);
  replica.prefill = workload.prompt *
                    (2 * in_layers / flops + replica.exchange + attention * workload.prompt / 2);
  return replica;
}

}  // namespace pavo::cluster
