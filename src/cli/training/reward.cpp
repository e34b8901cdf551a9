#include "cli/subcommands.h"

pavo::cli::Runner pavo::cli::declare_reward(CLI::App&) {
  return [] { return 2; };
}
