#include "training/cluster/planner.h"

#include <bit>
#include <cmath>
#include <set>
#include <utility>

#include "base/text.h"
#include "runtime/errors.h"
#include "training/cluster/partition.h"

namespace pavo::cluster {
namespace {

/// Bounds the work for a fleet of many groups.
constexpr size_t most_splits = 6000;
constexpr size_t starts = 4;

/// 1, 2, 3, 4, 6, 8, 12 and so on, and then `most`.
std::vector<int> amounts(int most) {
  std::vector<int> result;
  for (int amount = 1; amount < most; amount += std::max(1U, std::bit_floor<unsigned>(amount) / 2))
    result.push_back(amount);
  if (most > 0) result.push_back(most);
  return result;
}

/// In a small fleet one GPU is a large step, so refinement can stop far from the best split.
std::vector<Split> all_splits_if_few(const std::vector<Group>& groups) {
  constexpr size_t few = 256;
  std::vector<Split> splits(1);
  for (const Group& group : groups) {
    if (splits.size() * (group.all_gpus() + 1) > few) return {};
    for (const Split& shorter : std::exchange(splits, {})) {
      for (int gpus = 0; gpus <= group.all_gpus(); ++gpus)
        splits.emplace_back(shorter).push_back(gpus);
    }
  }
  return splits;
}

class Planner {
 public:
  explicit Planner(const Problem& problem)
      : problem_(problem),
        groups_(problem.fleet.groups),
        work_(expected_work(problem.workload)),
        partitioner_(problem.fleet),
        generators_(problem) {}

  std::optional<Plan> run() {
    balance();
    spare_one_replica();
    std::ranges::stable_sort(found_, {}, &Found::period);
    std::optional<Found> best;
    for (size_t start = 0; start < std::min(starts, found_.size()); ++start) {
      const Found refined = refine(found_[start]);
      if (!best || refined.period() < best->period()) best = refined;
    }
    for (const Split& split : all_splits_if_few(groups_)) {
      if (std::optional<Found> found = lay_out(split, best ? best->period() : INFINITY))
        best = std::move(found);
    }
    if (!best) return std::nullopt;
    return Plan{problem_, best->trainer, best->generators};
  }

 private:
  struct Found {
    Trainer trainer;
    Generators generators;
    double period() const { return generators.period; }
  };

  /// The first phase: both sides for one split.
  std::optional<Found> lay_out(const Split& split, double to_beat) const {
    std::optional<Found> best;
    for (const Trainer& trainer : fastest_trainers(problem_, split, work_)) {
      if (const auto generators = generators_.best_for(trainer, best ? best->period() : to_beat))
        best = {trainer, *generators};
    }
    return best;
  }

  bool can_train(const Split& split) const {
    return !fastest_trainers(problem_, split, work_).empty();
  }

  /// The two phases take turns: the slower side of a layout gets more of the next partition.
  void balance() {
    for (int low = 1, high = problem_.fleet.gpus() - 1; low <= high;) {
      const int gpus = (low + high) / 2;
      const Split wanted = partitioner_.most_arithmetic(gpus);
      bool needs_more_trainers = !can_train(wanted);
      for (const Split& split : std::set{wanted, partitioner_.well_connected(wanted)}) {
        const std::optional<Found> found = lay_out(split, INFINITY);
        if (found) found_.push_back(*found);
        if (found && split == wanted)
          needs_more_trainers = found->period() == found->trainer.seconds;
      }
      if (needs_more_trainers) {
        low = gpus + 1;
      } else {
        high = gpus - 1;
      }
    }
  }

  /// Where memory is short, few splits fit. If any does, so does one of these.
  void spare_one_replica() {
    for (const Replica& replica : generators_.replicas()) {
      Split split;
      for (const Group& group : groups_) split.push_back(group.all_gpus());
      for (split[replica.group] -= replica.tensor; split[replica.group] >= 0;) {
        if (const std::optional<Found> found = lay_out(split, INFINITY)) {
          found_.push_back(*found);
          break;
        }
        if (!can_train(split)) break;
        --split[replica.group];
      }
    }
  }

  /// Moves GPUs between the pools while that shortens the step.
  Found refine(Found best) {
    for (double before = INFINITY; best.period() < before;) {
      before = best.period();
      for (const Split& split : neighbours(best.trainer)) {
        if (seen_.size() >= most_splits || !seen_.insert(split).second) continue;
        if (std::optional<Found> found = lay_out(split, best.period())) best = std::move(*found);
      }
    }
    return best;
  }

  /// Some of one group's GPUs change sides, or training moves from one group to another.
  std::vector<Split> neighbours(const Trainer& trainer) const {
    const auto count = static_cast<int>(groups_.size());
    Split split;
    for (int group = 0; group < count; ++group) split.push_back(trainer.gpus_of(group));
    const auto free = [&](int group) { return groups_[group].all_gpus() - split[group]; };
    std::vector<Split> result;
    for (int group = 0; group < count; ++group) {
      for (const int more : amounts(free(group))) result.emplace_back(split)[group] += more;
      for (const int fewer : amounts(split[group])) result.emplace_back(split)[group] -= fewer;
    }
    for (int from = 0; from < count; ++from) {
      for (int to = 0; to < count; ++to) {
        const double worth = groups_[from].card.reached_flops() / groups_[to].card.reached_flops();
        for (const int fewer : amounts(from == to ? 0 : split[from])) {
          for (const int more : amounts(free(to))) {
            const double ratio = more / (fewer * worth);
            if (std::max(more, fewer) > 8 && (ratio < 0.5 || ratio > 2)) continue;
            result.emplace_back(split)[from] -= fewer;
            result.back()[to] += more;
          }
        }
      }
    }
    return result;
  }

  const Problem& problem_;
  const std::vector<Group>& groups_;
  BatchWork work_;
  Partitioner partitioner_;
  GeneratorSearch generators_;
  std::vector<Found> found_;
  std::set<Split> seen_;
};

}  // namespace

std::optional<Plan> plan_fleet(const Problem& problem) { return Planner(problem).run(); }

void refuse_unfit(const Problem& problem) {
  const double parameters = problem.model.parameters();
  double memory = 0;
  for (const Group& group : problem.fleet.groups) memory += group.all_gpus() * group.card.memory;
  const std::string model = text("a model of {:.3g} billion parameters", parameters / 1e9);
  const std::string weights = text("{:.1f} GB", element_bytes * parameters / 1e9);
  if (problem.fleet.gpus() < 2)
    runtime::refuse("a plan needs two GPUs: one to train and one to generate", {},
                    problem.model_span);
  if (GeneratorSearch(problem).replicas().empty()) {
    runtime::refuse(text("{} does not fit in any node: generating needs its {} of weights, and a "
                         "cache for {} tokens, in one tensor group",
                         model, weights, problem.workload.longest_sequence()),
                    "use larger cards or nodes, or shorter rollouts", problem.model_span);
  }
  if (problem.has_whole_copies) {
    runtime::refuse(text("{} cannot be trained on one of these GPUs, with sequences of {} tokens",
                         model, problem.workload.longest_sequence()),
                    "leave out --whole-copies, and use --export", problem.model_span);
  }
  const double state = (resident_bytes + optimiser_bytes) * parameters;
  runtime::refuse(
      text("{} does not fit in these {} GPUs of {:.0f} GB in all: training needs {:.1f} GB and the "
           "activations of {} tokens, beside GPUs that generate with {} of weights",
           model, problem.fleet.gpus(), memory / 1e9, state / 1e9,
           problem.workload.longest_sequence(), weights),
      "add nodes, or use shorter rollouts", problem.model_span);
}

}  // namespace pavo::cluster
