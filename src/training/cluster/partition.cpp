#include "training/cluster/partition.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace pavo::cluster {
namespace {

/// METIS sums weights in 32 bits.
int32_t weight(double value, double unit) {
  return static_cast<int32_t>(std::clamp(value / unit, 1.0, 1000.0));
}

}  // namespace

// All pairs would make a million edges of a thousand GPUs. So a node is a ring of its GPUs, a zone
// a chain of its nodes, and the fleet a chain of its zones.
Partitioner::Partitioner(const Fleet& fleet) : fleet_(fleet) {
  graph_.edges.resize(fleet.gpus());
  std::map<std::string, int> last_of_zone;
  for (int place = 0; place < static_cast<int>(fleet.groups.size()); ++place) {
    const Group& group = fleet.groups[place];
    for (int node = 0; node < group.nodes; ++node) {
      const auto first = static_cast<int>(group_of_.size());
      const int last = first + group.gpus - 1;
      group_of_.insert(group_of_.end(), group.gpus, place);
      graph_.vertices.insert(
          graph_.vertices.end(), group.gpus,
          {weight(group.card.reached_flops(), 5e12), weight(group.card.reached_bandwidth(), 2e10)});
      for (int gpu = first; gpu < last; ++gpu) connect(gpu, gpu + 1, group.card.link);
      if (group.gpus > 2) connect(first, last, group.card.link);
      if (const auto before = last_of_zone.find(group.zone); before != last_of_zone.end()) {
        connect(before->second, first, group.network);
      } else if (first > 0) {
        connect(first - 1, first, fleet.between_zones);
      }
      last_of_zone[group.zone] = last;
    }
  }
}

void Partitioner::connect(int from, int to, double bandwidth) {
  graph_.edges[from].push_back({to, weight(bandwidth, 1e9)});
  graph_.edges[to].push_back({from, weight(bandwidth, 1e9)});
}

Split Partitioner::most_arithmetic(int gpus) const {
  std::vector<int> order(fleet_.groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int group) {
    const Card& card = fleet_.groups[group].card;
    return card.reached_bandwidth() / card.reached_flops();
  });
  Split split(order.size());
  for (const int group : order) {
    split[group] = std::min(gpus, fleet_.groups[group].all_gpus());
    gpus -= split[group];
  }
  return split;
}

Split Partitioner::well_connected(const Split& like) const {
  std::array<double, 2> wanted{};
  std::array<double, 2> all{};
  Split left = like;
  for (size_t gpu = 0; gpu < group_of_.size(); ++gpu) {
    const bool trains = left[group_of_[gpu]]-- > 0;
    for (const int kind : {0, 1}) {
      all[kind] += graph_.vertices[gpu][kind];
      wanted[kind] += trains ? graph_.vertices[gpu][kind] : 0;
    }
  }
  const std::vector<bool> trains = cut_off(graph_, {wanted[0] / all[0], wanted[1] / all[1]});
  Split split(like.size());
  for (size_t gpu = 0; gpu < trains.size(); ++gpu) split[group_of_[gpu]] += trains[gpu];
  return split;
}

}  // namespace pavo::cluster
