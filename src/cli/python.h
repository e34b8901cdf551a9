// The subcommands that belong to the Python package: `pavo mcp`, `pavo bench` of a suite, and `pavo
// optimize` of a PyTorch model.
#pragma once

#include <span>

namespace pavo::cli {

/// If the command line is one of those, Python replaces this process. Throws a UserError if there
/// is no Python.
void hand_over_to_python(std::span<char* const> arguments);

}  // namespace pavo::cli
