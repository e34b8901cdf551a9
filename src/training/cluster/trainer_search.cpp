#include "training/cluster/trainer_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace pavo::cluster {
namespace {

/// For each group, the size of its tensor groups.
using Sizes = std::vector<int>;

/// In a short pipeline it matters which group holds the embedding and which the output layer.
std::vector<std::vector<int>> orders(std::vector<int> groups, int stages) {
  if (groups.size() > 4 || (groups.size() > 2 && stages > 8))
    return {groups, {groups.rbegin(), groups.rend()}};
  std::ranges::sort(groups);
  std::vector<std::vector<int>> all{groups};
  while (std::ranges::next_permutation(groups).found) all.push_back(groups);
  return all;
}

class Search {
 public:
  Search(const Problem& problem, const Split& split, const BatchWork& work)
      : problem_(problem), groups_(problem.fleet.groups), split_(split), work_(work) {
    for (size_t group = 0; group < groups_.size(); ++group) {
      choices_.push_back(problem.model.tensor_sizes(std::min(split[group], groups_[group].gpus)));
      if (split[group] > 0) order_.push_back(static_cast<int>(group));
    }
    std::ranges::stable_sort(order_, {}, [&](int group) { return groups_[group].zone; });
  }

  /// First one size for all groups, and then changes of one group's size while they help.
  void run() {
    if (problem_.training_tensor)
      return try_sizes(Sizes(groups_.size(), *problem_.training_tensor));
    for (const int size : problem_.model.tensor_sizes(std::ranges::max(split_))) {
      Sizes sizes(groups_.size(), 1);
      for (const int group : order_) {
        for (const int choice : choices_[group])
          sizes[group] = choice <= size ? choice : sizes[group];
      }
      try_sizes(sizes);
    }
    for (Sizes start; start != best_sizes_;) {
      start = best_sizes_;
      for (const int group : order_) {
        for (const int choice : choices_[group]) {
          Sizes sizes = best_sizes_;
          sizes[group] = choice;
          try_sizes(sizes);
        }
      }
    }
  }

  std::vector<Trainer> found() const {
    std::vector<Trainer> trainers;
    for (const auto& [_, trainer] : fastest_) trainers.push_back(trainer);
    std::ranges::stable_sort(trainers, {}, &Trainer::seconds);
    return trainers;
  }

 private:
  void try_sizes(const Sizes& sizes) {
    if (!tried_.insert(sizes).second) return;
    std::vector<int> units(groups_.size(), 0);
    // Any other number of copies has the stages of a larger one, and is slower.
    std::set<int, std::greater<>> copies;
    for (const int group : order_) {
      const Group& nodes = groups_[group];
      units[group] =
          std::min(split_[group] / sizes[group], nodes.gpus / sizes[group] * nodes.nodes);
      for (int stages = 1; stages <= std::min(units[group], problem_.model.layers); ++stages)
        copies.insert(std::min(units[group] / stages, problem_.workload.batch));
    }
    for (const int data : copies) {
      std::vector<int> used = order_;
      std::erase_if(used, [&](int group) { return units[group] < data; });
      int stages = 0;
      for (const int group : used) stages += units[group] / data;
      if (stages > problem_.model.layers) break;
      for (const std::vector<int>& order : orders(used, stages)) {
        Trainer trainer{data};
        for (const int group : order)
          trainer.stages.insert(trainer.stages.end(), units[group] / data, {group, sizes[group]});
        consider(trainer, sizes);
      }
    }
  }

  void consider(const Trainer& shape, const Sizes& sizes) {
    const std::optional<Trainer> trainer = with_layers(problem_, shape, work_);
    if (!trainer) return;
    std::vector<int> packing;
    for (const int group : order_) packing.push_back(trainer->gpus_in_node(problem_.fleet, group));
    Trainer& kept = fastest_.try_emplace(packing, *trainer).first->second;
    if (trainer->seconds < kept.seconds) kept = *trainer;
    if (trainer->seconds >= best_seconds_) return;
    best_seconds_ = trainer->seconds;
    best_sizes_ = sizes;
  }

  const Problem& problem_;
  const std::vector<Group>& groups_;
  const Split& split_;
  const BatchWork& work_;
  std::vector<std::vector<int>> choices_;
  std::vector<int> order_;  ///< The groups that train, with those of a zone together.
  std::set<Sizes> tried_;
  std::map<std::vector<int>, Trainer> fastest_;  ///< By the GPUs that it takes in a full node.
  double best_seconds_ = INFINITY;
  Sizes best_sizes_;
};

}  // namespace

std::vector<Trainer> fastest_trainers(const Problem& problem, const Split& split,
                                      const BatchWork& work) {
  Search search(problem, split, work);
  search.run();
  return search.found();
}

}  // namespace pavo::cluster
