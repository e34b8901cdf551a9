// Which replicas to make of the GPUs that a trainer leaves, and how to load them.
#pragma once

#include <optional>
#include <vector>

#include "training/cluster/capacity.h"
#include "training/cluster/trainer.h"

namespace pavo::cluster {

/// Replicas that are alike.
struct Team {
  Replica replica;
  int count = 0;
  Capacity::Load load;  ///< The most that one of them could take.
};

struct Generators {
  std::vector<Team> teams;
  /// The seconds between two versions, without the transfer of weights. Never less than the
  /// trainer's.
  double period = 0;

  /// Rollouts in a period. It exceeds the batch if the trainer is the slower side.
  double capacity() const;
  double share(const Team& team) const { return team.count * team.load.rollouts / capacity(); }
};

/// Nodes of one group that have the same number of GPUs free.
struct FreeNodes {
  int group = 0;
  int gpus = 0;
  int nodes = 0;
};

std::vector<FreeNodes> left_by(const Trainer& trainer, const Fleet& fleet);

class GeneratorSearch {
 public:
  explicit GeneratorSearch(const Problem& problem);

  /// Every kind of replica that fits.
  const std::vector<Replica>& replicas() const { return replicas_; }

  /// Those with the shortest period, if it is under `to_beat`.
  std::optional<Generators> best_for(const Trainer& trainer, double to_beat) const;
  /// These teams at the shortest period at which they supply a batch, which is at most `known`.
  Generators paced(std::vector<Team> teams, const Trainer& trainer, double known) const;

 private:
  Pace pace(const Trainer& trainer, double period) const;
  std::vector<Team> kinds_at(const std::vector<FreeNodes>& pool, Pace pace) const;

  const Problem& problem_;
  Capacity capacity_;
  std::vector<Replica> replicas_;
};

}  // namespace pavo::cluster
