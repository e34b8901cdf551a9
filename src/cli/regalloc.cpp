#include "cli/subcommands.h"

pavo::cli::Runner pavo::cli::declare_regalloc(CLI::App&) {
  return [] { return 2; };
}
