// A whole mutation run: what `make mutate` does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pavo::mutate {

struct Campaign {
  std::vector<std::string> files;
  int count = 450;  ///< Mutants of each file.
  uint64_t seed = 1;
  /// This process judges the mutants whose number is `shard` modulo `shards`.
  int shard = 0;
  int shards = 1;
  /// For the ledger, and for the source of each mutant that needs a look.
  std::string folder = "build/mutants";
  int seconds = 120;  ///< Of CPU time, for one mutant.
  double undecided_percent = 3;
};

/// Judges the mutants that the ledger lacks, and prints a table of all that it then has. Returns
/// whether none is unsound, unreplayed or crashed, and few enough are undecided.
bool run(const Campaign& campaign);

}  // namespace pavo::mutate
