#include "training/cluster/frameworks.h"

#include <numeric>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::cluster {
namespace {

/// What both frameworks ask for.
struct Sizes {
  explicit Sizes(const Plan& plan)
      : data(plan.trainer.data),
        tensor(plan.trainer.stages[0].tensor),
        stages(static_cast<int>(plan.trainer.stages.size())),
        replica_tensor(plan.generators.teams[0].replica.tensor),
        slots(plan.generators.teams[0].replica.slots),
        prompts(plan.problem.workload.batch / plan.problem.workload.group_size),
        microbatch(std::llround(microbatch_tokens(plan.problem.workload))) {
    for (const Team& team : plan.generators.teams) {
      replicas += team.count;
      slots = std::min(slots, team.replica.slots);
    }
    for (const Group& group : plan.problem.fleet.groups) in_node = std::gcd(in_node, group.gpus);
  }

  int data;
  int tensor;
  int stages;
  int replica_tensor;
  int replicas = 0;
  int slots;
  int prompts;  ///< In a batch.
  int64_t microbatch;
  int in_node = 0;  ///< Nodes must be alike, so a larger one counts as several.
};

bool is_uniform(const Plan& plan) {
  const Sizes sizes(plan);
  const auto has_size = [&](const Team& team) {
    return team.replica.tensor == sizes.replica_tensor;
  };
  return std::ranges::count(plan.trainer.stages, sizes.tensor, &Stage::tensor) == sizes.stages &&
         std::ranges::all_of(plan.generators.teams, has_size);
}

/// Megatron's notation: the embedding, each stage's layers, and the loss.
std::string pipeline_layout(const Trainer& trainer) {
  const auto layers = [](const Stage& stage) { return text("t*{}", stage.layers); };
  return "E" + join(trainer.stages, "|", layers) + "L";
}

}  // namespace

Plan with_uniform_tensors(const Plan& plan) {
  if (is_uniform(plan)) return plan;
  Problem problem = plan.problem;
  const int largest = std::ranges::max(problem.fleet.groups, {}, &Group::gpus).gpus;
  std::optional<Plan> best;
  for (const int training : problem.model.tensor_sizes(largest)) {
    for (const int generation : problem.model.tensor_sizes(largest)) {
      problem.training_tensor = training;
      problem.replica_tensor = generation;
      const std::optional<Plan> found = plan_fleet(problem);
      if (found && (!best || found->step_seconds() < best->step_seconds())) best = found;
    }
  }
  if (!best) {
    runtime::refuse(
        "the model fits only with tensor groups of different sizes, which cannot be exported",
        "add nodes", problem.model_span);
  }
  return *best;
}

std::vector<std::string> areal_settings(const Plan& plan) {
  const Workload& workload = plan.problem.workload;
  const Sizes sizes(plan);
  // `++` sets a key whether or not the user's file has it.
  return {
      text("++cluster.n_nodes={}", plan.problem.fleet.gpus() / sizes.in_node),
      text("++cluster.n_gpus_per_node={}", sizes.in_node),
      text("++actor.backend=megatron:d{}p{}t{}", sizes.data, sizes.stages, sizes.tensor),
      text("++actor.mb_spec.max_tokens_per_mb={}", sizes.microbatch),
      "++actor.gradient_checkpointing=true",
      "++actor.recompute_logprob=true",
      "++actor.use_decoupled_loss=true",
      text("++rollout.backend=sglang:d{}t{}", sizes.replicas, sizes.replica_tensor),
      text("++rollout.max_head_offpolicyness={}", workload.staleness),
      text("++rollout.consumer_batch_size={}", sizes.prompts),
      text("++rollout.max_concurrent_rollouts={}",
           std::max(1, sizes.replicas * sizes.slots / workload.group_size)),
      text("++sglang.max_running_requests={}", sizes.slots),
      text("++train_dataset.batch_size={}", sizes.prompts),
      text("++gconfig.n_samples={}", workload.group_size),
      text("++gconfig.max_new_tokens={}", workload.lengths->most()),
  };
}

std::vector<std::string> verl_settings(const Plan& plan) {
  const Workload& workload = plan.problem.workload;
  const Sizes sizes(plan);
  std::vector<std::string> settings = {
      "model_engine=megatron",
      "algorithm.adv_estimator=grpo",
      "algorithm.rollout_correction.rollout_is=token",
      text("data.train_batch_size={}", sizes.prompts),
      text("data.max_prompt_length={}", workload.prompt),
      text("data.max_response_length={}", workload.lengths->most()),
      "trainer.v1.trainer_mode=separate_async",
      "trainer.v1.separate_async.parameter_sync_step=1",
      text("trainer.v1.separate_async.num_warmup_batches={}", workload.staleness),
      // It counts the versions that a rollout spans, its own included.
      text("trainer.v1.sampler.max_off_policy_threshold={}", workload.staleness + 1),
      "trainer.v1.sampler.max_off_policy_strategy=wait",
      "actor_rollout_ref.hybrid_engine=false",
  };
  const auto set = [&](std::string_view key, const auto& value) {
    settings.push_back(text("actor_rollout_ref.{}={}", key, value));
  };
  // A pool that does not fill its nodes is asked for in smaller pieces.
  const auto set_pool = [&](std::string_view pool, int gpus) {
    const int in_node = std::gcd(sizes.in_node, gpus);
    settings.push_back(text("{}.nnodes={}", pool, gpus / in_node));
    settings.push_back(text("{}.n_gpus_per_node={}", pool, in_node));
  };
  set_pool("trainer", sizes.data * sizes.stages * sizes.tensor);
  set_pool("actor_rollout_ref.rollout", sizes.replicas * sizes.replica_tensor);
  set("actor.ppo_mini_batch_size", sizes.prompts);
  set("actor.use_dynamic_bsz", true);
  set("actor.ppo_max_token_len_per_gpu", sizes.microbatch);
  set("actor.megatron.tensor_model_parallel_size", sizes.tensor);
  set("actor.megatron.pipeline_model_parallel_size", sizes.stages);
  const std::string transformer = "actor.megatron.override_transformer_config";
  set(transformer + ".recompute_granularity", "full");
  set(transformer + ".recompute_method", "uniform");
  set(transformer + ".recompute_num_layers", 1);
  set("rollout.name", "sglang");
  set("rollout.n", workload.group_size);
  set("rollout.tensor_model_parallel_size", sizes.replica_tensor);
  set("rollout.max_num_seqs", sizes.slots);
  set("rollout.gpu_memory_utilization", usable_memory);
  set("rollout.checkpoint_engine.backend", "nccl");
  if (sizes.stages > 1) {
    settings.push_back(text("+actor_rollout_ref.{}.pipeline_model_parallel_layout='{}'",
                            transformer, pipeline_layout(plan.trainer)));
  }
  return settings;
}

}  // namespace pavo::cluster
