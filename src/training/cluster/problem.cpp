#include "training/cluster/problem.h"

#include <algorithm>
#include <cmath>

namespace pavo::cluster {

int Fleet::gpus() const {
  int count = 0;
  for (const Group& group : groups) count += group.all_gpus();
  return count;
}

std::optional<double> Fleet::price() const {
  double sum = 0;
  for (const Group& group : groups) {
    if (!group.price) return std::nullopt;
    sum += *group.price * group.all_gpus();
  }
  return sum;
}

Fleet Fleet::part(const std::vector<int>& nodes) const {
  Fleet result{{}, between_zones};
  for (size_t place = 0; place < groups.size(); ++place) {
    if (nodes[place] > 0) result.groups.emplace_back(groups[place]).nodes = nodes[place];
  }
  return result;
}

double Fleet::slowest_link() const {
  double slowest = INFINITY;
  for (const Group& group : groups) {
    if (group.gpus > 1) slowest = std::min(slowest, group.card.link);
    if (groups.size() > 1 || group.nodes > 1) slowest = std::min(slowest, group.network);
    if (group.zone != groups[0].zone) slowest = std::min(slowest, between_zones);
  }
  return slowest;
}

double Model::layer_parameters() const {
  const double attention = 2.0 * (heads + kv_heads) * head_size;
  return (attention + (is_gated ? 3.0 : 2.0) * intermediate) * hidden;
}

double Model::parameters() const {
  return layers * layer_parameters() + (ties_embeddings ? 1 : 2) * table_parameters();
}

std::vector<int> Model::tensor_sizes(int gpus) const {
  std::vector<int> sizes;
  for (int size = 1; size <= gpus && heads % size == 0 && intermediate % size == 0; size *= 2) {
    if (kv_heads % size == 0 || size % kv_heads == 0) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace pavo::cluster
