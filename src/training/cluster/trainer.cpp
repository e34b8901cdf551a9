#include "training/cluster/trainer.h"

#include <algorithm>
#include <cmath>

namespace pavo::cluster {
namespace {

/// In forward passes: one for the old policy's probabilities, one to train, one that recomputes the
/// activations, and a backward pass that costs two.
constexpr double passes = 5;
/// Each of those four passes sums twice in a layer. All but the recomputation cross stages.
constexpr double sums_in_layer = 8;
constexpr double stage_crossings = 3;

/// What an update reads and writes for a parameter.
constexpr double update_bytes = 30;

/// A whole copy keeps f32 weights, gradients and two moments, and 16-bit weights. It recomputes
/// nothing, and has each logit in 16 bits, in f32, and as a gradient.
constexpr double whole_copy_bytes = 18;
constexpr double logit_bytes = 10;

constexpr double working_bytes = 3e9;
constexpr double least_microbatch = 4096;

/// One stage, with any number of layers.
class StageModel {
 public:
  StageModel(const Problem& problem, const Trainer& trainer, size_t place)
      : problem_(problem),
        model_(problem.model),
        trainer_(trainer),
        place_(place),
        stage_(trainer.stages[place]),
        group_(problem.fleet.groups[stage_.group]),
        in_node_(group_.gpus / stage_.tensor * stage_.tensor),
        is_last_(place + 1 == trainer.stages.size()) {}

  double bytes(int layers) const {
    const double in_flight = static_cast<double>(trainer_.stages.size() - place_);
    const double kept = in_flight * layers * model_.hidden;
    const double recomputed = 2 * (6.0 * model_.hidden + 3.0 * model_.intermediate);
    if (problem_.has_whole_copies) {
      const double tokens = microbatch_tokens(problem_.workload);
      const double saved = element_bytes * layers * recomputed + logit_bytes * model_.vocabulary;
      return parameters(layers) * whole_copy_bytes + tokens * saved + working_bytes;
    }
    const double activations =
        element_bytes * microbatch_tokens(problem_.workload) * (kept + recomputed);
    const double state = parameters(layers) * (resident_bytes + optimiser_bytes / trainer_.data);
    return (state + activations) / stage_.tensor + working_bytes;
  }

  int most_layers() const {
    const double room = usable_memory * group_.card.memory - bytes(0);
    return static_cast<int>(std::clamp<double>(room / (bytes(1) - bytes(0)), 0, model_.layers));
  }

  double computing_seconds(int layers, const BatchWork& work) const {
    const double keys = work.squares / (2 * work.tokens);
    const double layer = 2 * model_.layer_parameters() + keys * model_.attention_flops();
    const double flops = layers * layer + (is_last_ ? 2 * model_.table_parameters() : 0);
    const double sum =
        all_reduce_seconds(element_bytes * model_.hidden, stage_.tensor, group_.card.link);
    return passes * flops / (stage_.tensor * group_.card.reached_flops()) +
           layers * sums_in_layer * sum;
  }

  /// For a token. Handing it to the next stage overlaps with computing.
  double token_seconds(const BatchWork& work) const {
    const double handed = is_last_ ? 0 : stage_crossings * element_bytes * model_.hidden / onward();
    return std::max(computing_seconds(stage_.layers, work), handed);
  }

  /// Summing the gradients over the copies, and the optimiser's step.
  double update_seconds() const {
    const double held = parameters(stage_.layers);
    const int span = trainer_.data * stage_.tensor;
    double seconds =
        all_reduce_seconds(element_bytes * held / stage_.tensor, trainer_.data, group_.card.link) +
        update_bytes * held / span / group_.card.reached_bandwidth();
    if (trainer_.gpus_of(stage_.group) > in_node_ && in_node_ % span != 0) {
      const int nodes = std::max(2, (span + in_node_ - 1) / in_node_);
      seconds += all_reduce_seconds(element_bytes * held, nodes, group_.network);
    }
    return seconds;
  }

 private:
  double parameters(int layers) const {
    const bool is_alone = trainer_.stages.size() == 1;
    const int tables = is_alone && model_.ties_embeddings ? 1 : (place_ == 0) + is_last_;
    return layers * model_.layer_parameters() + tables * model_.table_parameters();
  }

  /// One pipeline's share of the link to the next stage.
  double onward() const {
    const Stage& next = trainer_.stages[place_ + 1];
    if (next.group == stage_.group && trainer_.gpus_of(stage_.group) <= in_node_)
      return group_.card.link;
    const auto share = [&](const Stage& stage) {
      const Group& group = problem_.fleet.groups[stage.group];
      return group.network / std::min(trainer_.data, group.gpus / stage.tensor);
    };
    const double between_nodes = std::min(share(stage_), share(next));
    if (problem_.fleet.groups[next.group].zone == group_.zone) return between_nodes;
    return std::min(between_nodes, problem_.fleet.between_zones / trainer_.data);
  }

  const Problem& problem_;
  const Model& model_;
  const Trainer& trainer_;
  size_t place_;
  const Stage& stage_;
  const Group& group_;
  int in_node_;
  bool is_last_;
};

}  // namespace

int Trainer::gpus_of(int group) const {
  int count = 0;
  for (const Stage& stage : stages) count += stage.group == group ? stage.tensor : 0;
  return count * data;
}

int Trainer::gpus_in_node(const Fleet& fleet, int group) const {
  const auto stage = std::ranges::find(stages, group, &Stage::group);
  const int tensor = stage == stages.end() ? 1 : stage->tensor;
  return fleet.groups[group].gpus / tensor * tensor;
}

BatchWork expected_work(const Workload& workload) {
  const Lengths& lengths = *workload.lengths;
  const double prompt = workload.prompt;
  return {workload.batch * (prompt + lengths.mean()),
          workload.batch * (prompt * (prompt + 2 * lengths.mean()) + lengths.mean_square()),
          prompt + lengths.longest_of(workload.batch)};
}

double microbatch_tokens(const Workload& workload) {
  return std::max(least_microbatch, workload.longest_sequence());
}

double stage_bytes(const Problem& problem, const Trainer& trainer, size_t stage) {
  return StageModel(problem, trainer, stage).bytes(trainer.stages[stage].layers);
}

double step_seconds(const Problem& problem, const Trainer& trainer, const BatchWork& work) {
  double slowest = 0;
  double all = 0;
  double update = 0;
  for (size_t place = 0; place < trainer.stages.size(); ++place) {
    const StageModel stage(problem, trainer, place);
    const double seconds = stage.token_seconds(work);
    slowest = std::max(slowest, seconds);
    all += seconds;
    update = std::max(update, stage.update_seconds());
  }
  // Every token passes the slowest stage, and one microbatch also waits for the others.
  const double tokens = std::max(work.tokens / trainer.data, work.longest);
  const double microbatch = std::min(tokens, microbatch_tokens(problem.workload));
  return tokens * slowest + microbatch * (all - slowest) + update;
}

std::optional<Trainer> with_layers(const Problem& problem, Trainer trainer, const BatchWork& work) {
  struct Growing {
    double next = 0;  ///< Its time with one more layer.
    double layer = 0;
    int most = 0;
  };
  const auto count = static_cast<int>(trainer.stages.size());
  if (count == 0 || count > (problem.has_whole_copies ? 1 : problem.model.layers))
    return std::nullopt;
  std::vector<Growing> stages;
  int room = 0;
  for (int place = 0; place < count; ++place) {
    const StageModel stage(problem, trainer, place);
    const double next = stage.computing_seconds(2, work);
    const int most = stage.most_layers();
    if (most == 0) return std::nullopt;
    stages.push_back({most > 1 ? next : INFINITY, next - stage.computing_seconds(1, work), most});
    trainer.stages[place].layers = 1;
    room += most;
  }
  if (room < problem.model.layers) return std::nullopt;
  for (int given = count; given < problem.model.layers; ++given) {
    const auto least = std::ranges::min_element(stages, {}, &Growing::next);
    const int layers = ++trainer.stages[least - stages.begin()].layers;
    least->next = layers < least->most ? least->next + least->layer : INFINITY;
  }
  trainer.seconds = step_seconds(problem, trainer, work);
  return trainer;
}

}  // namespace pavo::cluster
