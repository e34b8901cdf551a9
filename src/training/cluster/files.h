// Reads a cluster's file and the model's. A fault in either is a UserError with its line.
#pragma once

#include "training/cluster/problem.h"

namespace pavo::cluster {

/// With `needs_prices`, a group without one is a fault.
Problem read_problem(const std::string& path, bool needs_prices);

/// From a Hugging Face `config.json`.
Model parse_model(const std::string& path, const std::string& contents);

}  // namespace pavo::cluster
