#include "training/cluster/problems.h"

#include <cmath>
#include <map>

namespace pavo::cluster {
namespace {

const std::vector<Card> cards = {
    {"H800", 86e9, 989e12, 3.35e12, 200e9}, {"H20", 103e9, 148e12, 4e12, 450e9},
    {"A100", 86e9, 312e12, 2e12, 300e9},    {"L40S", 48e9, 362e12, 864e9, 32e9},
    {"H200", 150e9, 989e12, 4.8e12, 450e9},
};
const std::vector<Model> models = {
    {28, 1536, 8960, 12, 2, 128, 151936},
    {28, 3584, 18944, 28, 4, 128, 152064},
    {32, 4096, 14336, 32, 8, 128, 128256},
    {48, 5120, 13824, 40, 8, 128, 152064},
};

class Exhaustive {
 public:
  explicit Exhaustive(const Problem& problem)
      : problem_(problem), search_(problem), work_(expected_work(problem.workload)) {}

  double run() {
    for (int data = 1; data < problem_.fleet.gpus(); ++data) extend({data});
    for (const auto& [_, trainer] : fastest_) {
      std::vector<int> nodes;
      std::vector<int> groups;
      for (const FreeNodes& free : left_by(trainer, problem_.fleet)) {
        nodes.insert(nodes.end(), free.nodes, free.gpus);
        groups.insert(groups.end(), free.nodes, free.group);
      }
      fill(trainer, nodes, groups, 0, {});
    }
    return best_ + Plan{problem_}.transfer_seconds();
  }

 private:
  /// Appends the stages of each group that has none yet, in every size and number.
  void extend(const Trainer& shape) {
    if (const std::optional<Trainer> balanced = with_layers(problem_, shape, work_))
      keep(*balanced);
    for (int place = 0; place < static_cast<int>(problem_.fleet.groups.size()); ++place) {
      const Group& group = problem_.fleet.groups[place];
      if (shape.gpus_of(place) > 0) continue;
      for (const int tensor : problem_.model.tensor_sizes(group.gpus)) {
        Trainer longer = shape;
        for (int stages = 1; stages * shape.data <= group.gpus / tensor * group.nodes; ++stages) {
          longer.stages.push_back({place, tensor});
          extend(longer);
        }
      }
    }
  }

  /// Of the trainers that leave the same GPUs, only the fastest matters.
  void keep(const Trainer& trainer) {
    std::vector<int> left;
    for (const FreeNodes& free : left_by(trainer, problem_.fleet))
      left.insert(left.end(), {free.group, free.gpus, free.nodes});
    Trainer& kept = fastest_.try_emplace(left, trainer).first->second;
    if (trainer.seconds < kept.seconds) kept = trainer;
  }

  /// Puts every multiset of replicas, from kind `first` on, into the nodes.
  void fill(const Trainer& trainer, std::vector<int>& nodes, const std::vector<int>& groups,
            size_t first, const std::vector<Team>& teams) {
    bool is_full = true;
    for (size_t kind = 0; kind < search_.replicas().size(); ++kind) {
      // The largest go first, so the first node with room is as good as any.
      const Replica& replica = search_.replicas().rbegin()[static_cast<int64_t>(kind)];
      size_t node = 0;
      while (node < nodes.size() && (groups[node] != replica.group || nodes[node] < replica.tensor))
        ++node;
      if (node == nodes.size()) continue;
      is_full = false;
      if (kind < first) continue;
      std::vector<Team> more = teams;
      if (kind > first || more.empty()) more.push_back({replica});
      ++more.back().count;
      nodes[node] -= replica.tensor;
      fill(trainer, nodes, groups, kind, more);
      nodes[node] += replica.tensor;
    }
    if (is_full && !teams.empty() && trainer.seconds < best_)
      best_ = std::min(best_, search_.paced(teams, trainer, 1e7).period);
  }

  const Problem& problem_;
  GeneratorSearch search_;
  BatchWork work_;
  std::map<std::vector<int>, Trainer> fastest_;
  double best_ = INFINITY;
};

}  // namespace

Problem random_problem(uint64_t seed, int most_gpus) {
  Random random(seed);
  const auto pick = [&]<typename Item>(const std::vector<Item>& items) {
    return items[random.below(static_cast<int64_t>(items.size()))];
  };
  using Integers = std::vector<int>;
  using Reals = std::vector<double>;
  Problem problem{pick(models)};
  const int most = pick(Integers{2048, 8192, 16384, 32768});
  const double median = most / pick(Reals{3, 6, 12, 24});
  problem.workload = {pick(Integers{8, 16, 32, 64}) * most_gpus, pick(Integers{128, 512, 2048}),
                      pick(Integers{0, 1, 2, 4, 8}), pick(Reals{0, 2, 20}),
                      std::make_shared<Lengths>(
                          Lengths::log_normal(median, pick(Reals{0.3, 0.6, 0.9, 1.2}), most))};
  problem.fleet.between_zones = pick(Reals{1.5e9, 10e9});
  for (int left = most_gpus; left > 0 && problem.fleet.groups.size() < 3;) {
    const int gpus = std::min(left, pick(most_gpus > 8 ? Integers{4, 8, 8} : Integers{2, 3, 4, 8}));
    const auto nodes = static_cast<int>(1 + random.below(left / gpus));
    problem.fleet.groups.push_back({pick(cards), gpus, nodes, pick(Reals{5e9, 25e9, 200e9}),
                                    pick(Reals{1, 2, 5}), random.below(3) == 0 ? "far" : ""});
    left -= gpus * nodes;
  }
  return problem;
}

double exhaustive_step_seconds(const Problem& problem) { return Exhaustive(problem).run(); }

}  // namespace pavo::cluster
