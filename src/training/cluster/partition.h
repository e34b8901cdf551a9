// Splits the graph of GPUs and links into a pool that trains and one that generates.
#pragma once

#include "training/cluster/libraries.h"
#include "training/cluster/trainer_search.h"

namespace pavo::cluster {

class Partitioner {
 public:
  explicit Partitioner(const Fleet& fleet);

  /// The `gpus` that have the most arithmetic for their memory bandwidth.
  Split most_arithmetic(int gpus) const;
  /// A pool with about the arithmetic and the bandwidth of `like`, that cuts few fast links.
  Split well_connected(const Split& like) const;

 private:
  void connect(int from, int to, double bandwidth);

  const Fleet& fleet_;
  Graph graph_;
  std::vector<int> group_of_;
};

}  // namespace pavo::cluster
