// `pavo-mutate`: tests the prover against the simulator on random edits of right kernels.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "mutate/campaign.h"

int main(int count, char** arguments) {
  pavo::mutate::Campaign campaign;
  CLI::App app("Tests the prover against the simulator on random edits of right kernels.");
  app.option_defaults()->always_capture_default();
  app.add_option("FILE", campaign.files, "Files that each hold a right kernel")->required();
  app.add_option("--count", campaign.count, "Mutants of each kernel")->check(CLI::PositiveNumber);
  app.add_option("--seed", campaign.seed, "Chooses the edits");
  app.add_option("--shards", campaign.shards, "Processes that share the run")
      ->check(CLI::PositiveNumber);
  app.add_option("--shard", campaign.shard, "Which of them this is, from 0");
  app.add_option("--out", campaign.folder, "Where results are kept, and resumed from");
  app.add_option("--seconds", campaign.seconds, "CPU time for one mutant")
      ->check(CLI::PositiveNumber);
  app.add_option("--undecided", campaign.undecided_percent, "The percentage that fails the run");
  CLI11_PARSE(app, count, arguments);
  try {
    if (campaign.shard < 0 || campaign.shard >= campaign.shards) {
      throw std::invalid_argument("--shard must be at least 0 and below --shards");
    }
    return pavo::mutate::run(campaign) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
