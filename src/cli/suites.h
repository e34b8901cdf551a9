// `pavo bench SUITE` times PyTorch operators, so the Python package does the work.
#pragma once

#include <span>

namespace pavo::cli {

/// If the command line is `pavo bench SUITE ...`, replaces this process with the package's.
/// Throws a UserError if there is no interpreter.
void hand_over_suite(std::span<char* const> arguments);

}  // namespace pavo::cli
