// The subcommands that share no flags with the others, and so declare their own.
#pragma once

#include <functional>

namespace CLI {
class App;
}

namespace pavo::cli {

/// Runs once the flags are parsed. It returns the exit status, or throws a UserError.
using Runner = std::function<int()>;

Runner declare_regalloc(CLI::App& command);
/// Only in a build with PAVO_TRAINING.
Runner declare_reward(CLI::App& command);
Runner declare_cluster(CLI::App& command);

}  // namespace pavo::cli
