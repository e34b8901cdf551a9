#include "training/cluster/generators.h"

#include <cmath>

#include "training/cluster/bisect.h"
#include "training/cluster/libraries.h"

namespace pavo::cluster {
namespace {

/// The tensor groups of this size that a group's free GPUs could form.
int places(const std::vector<FreeNodes>& pool, int group, int tensor) {
  int count = 0;
  for (const FreeNodes& free : pool)
    count += free.group == group ? free.gpus / tensor * free.nodes : 0;
  return count;
}

/// No less than the best choice of these kinds takes.
double upper_bound(const std::vector<FreeNodes>& pool, const std::vector<Team>& kinds) {
  double sum = 0;
  for (const FreeNodes& free : pool) {
    double per_gpu = 0;
    for (const Team& kind : kinds) {
      if (kind.replica.group == free.group && kind.replica.tensor <= free.gpus)
        per_gpu = std::max(per_gpu, kind.load.rollouts / kind.replica.tensor);
    }
    sum += per_gpu * free.gpus * free.nodes;
  }
  return sum;
}

/// The numbers of replicas that take the greatest load. Variable 2k counts the replicas of kind k,
/// and 2k + 1 is their load.
std::vector<Team> most_productive(const std::vector<FreeNodes>& pool, std::vector<Team> kinds) {
  MixedIntegerProgram program;
  const auto count = static_cast<int>(kinds.size());
  for (int kind = 0; kind < count; ++kind) {
    program.variables.push_back({.is_integer = true});
    program.variables.push_back({.gain = 1});
    program.constraints.push_back({{{2 * kind + 1, 1}, {2 * kind, -kinds[kind].load.rollouts}}, 0});
    // Sizes are powers of two, so replicas fit in the nodes exactly if, for each size, those of
    // that size and above do.
    const Replica& own = kinds[kind].replica;
    auto& packing = program.constraints.emplace_back();
    packing.limit = places(pool, own.group, own.tensor);
    for (int other = 0; other < count; ++other) {
      const Replica& larger = kinds[other].replica;
      if (larger.group == own.group && larger.tensor >= own.tensor)
        packing.terms.emplace_back(2 * other, larger.tensor / own.tensor);
    }
  }
  const std::vector<double> values = solve(program);
  for (size_t kind = 0; kind < kinds.size(); ++kind)
    kinds[kind].count = static_cast<int>(std::lround(values[2 * kind]));
  std::erase_if(kinds, [](const Team& team) { return team.count == 0; });
  return kinds;
}

}  // namespace

double Generators::capacity() const {
  double sum = 0;
  for (const Team& team : teams) sum += team.count * team.load.rollouts;
  return sum;
}

std::vector<FreeNodes> left_by(const Trainer& trainer, const Fleet& fleet) {
  std::vector<FreeNodes> pool;
  for (int group = 0; group < static_cast<int>(fleet.groups.size()); ++group) {
    const int gpus = fleet.groups[group].gpus;
    const int in_node = trainer.gpus_in_node(fleet, group);
    const auto [full, rest] = std::div(trainer.gpus_of(group), in_node);
    const int partial = rest > 0 ? 1 : 0;
    pool.push_back({group, gpus - in_node, full});
    pool.push_back({group, gpus - rest, partial});
    pool.push_back({group, gpus, fleet.groups[group].nodes - full - partial});
  }
  std::erase_if(pool, [](const FreeNodes& free) { return free.gpus == 0 || free.nodes == 0; });
  return pool;
}

GeneratorSearch::GeneratorSearch(const Problem& problem)
    : problem_(problem), capacity_(problem.workload) {
  for (int group = 0; group < static_cast<int>(problem.fleet.groups.size()); ++group) {
    for (const int tensor : problem.model.tensor_sizes(problem.fleet.groups[group].gpus)) {
      if (tensor != problem.replica_tensor.value_or(tensor)) continue;
      if (const auto replica = make_replica(problem, group, tensor)) replicas_.push_back(*replica);
    }
  }
}

// A batch is admitted `staleness` + 1 versions before the one that it yields.
Pace GeneratorSearch::pace(const Trainer& trainer, double period) const {
  const Workload& workload = problem_.workload;
  const double least =
      (workload.staleness + 1) * period - trainer.seconds - workload.reward_seconds;
  // Those versions come a trainer's step apart. Any that is sent after the batch has been generated
  // costs it nothing, since scoring goes on meanwhile.
  double deadline = least;
  for (int late = 1; late <= workload.staleness; ++late) {
    const double first_late = (workload.staleness - late + 1) * trainer.seconds;
    deadline = std::max(deadline, std::min(first_late, least + late * problem_.transfer_seconds()));
  }
  return {period, deadline, trainer.seconds};
}

std::vector<Team> GeneratorSearch::kinds_at(const std::vector<FreeNodes>& pool, Pace pace) const {
  std::vector<Team> kinds;
  for (const Replica& replica : replicas_) {
    if (places(pool, replica.group, replica.tensor) == 0) continue;
    const Capacity::Load load = capacity_.of(replica, pace);
    if (load.rollouts > 0) kinds.push_back({replica, 0, load});
  }
  return kinds;
}

Generators GeneratorSearch::paced(std::vector<Team> teams, const Trainer& trainer,
                                  double known) const {
  Generators result{std::move(teams)};
  const auto suffices = [&](double period) {
    result.period = period;
    for (Team& team : result.teams) team.load = capacity_.of(team.replica, pace(trainer, period));
    return result.capacity() >= problem_.workload.batch;
  };
  if (!suffices(trainer.seconds)) suffices(least_where(trainer.seconds, known, suffices));
  std::erase_if(result.teams, [](const Team& team) { return team.load.rollouts == 0; });
  return result;
}

// A replica's capacity depends on the period, which no linear program can say. So the program
// chooses the best replicas for one period, they are paced, and it is asked again for theirs.
std::optional<Generators> GeneratorSearch::best_for(const Trainer& trainer, double to_beat) const {
  const std::vector<FreeNodes> pool = left_by(trainer, problem_.fleet);
  const auto has_place = [&](const Replica& each) { return places(pool, each.group, each.tensor); };
  if (trainer.seconds >= to_beat || std::ranges::none_of(replicas_, has_place)) return std::nullopt;

  const auto better_than = [&](double period) -> std::optional<Generators> {
    const std::vector<Team> kinds = kinds_at(pool, pace(trainer, period));
    if (upper_bound(pool, kinds) < problem_.workload.batch) return std::nullopt;
    const Generators found{most_productive(pool, kinds)};
    if (found.capacity() < problem_.workload.batch) return std::nullopt;
    return paced(found.teams, trainer, period);
  };
  constexpr double worthwhile = 1 - 1e-3;
  std::optional<Generators> best;
  if (std::isfinite(to_beat)) best = better_than(std::max(trainer.seconds, to_beat * worthwhile));
  for (double period = trainer.seconds; !best && !std::isfinite(to_beat); period *= 2)
    best = better_than(period);
  while (best && best->period * worthwhile > trainer.seconds) {
    std::optional<Generators> next = better_than(best->period * worthwhile);
    if (!next) break;
    best = std::move(next);
  }
  return best;
}

}  // namespace pavo::cluster
