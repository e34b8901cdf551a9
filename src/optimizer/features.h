// The words in which recipes say what a kernel has, and what is slow about it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/tile.h"
#include "target/target.h"

namespace pavo::optimizer {

std::vector<std::string> feature_names();
std::vector<std::string> symptom_names();

std::set<std::string> features_of(const tile::Kernel& kernel, const Target& target);

}  // namespace pavo::optimizer
