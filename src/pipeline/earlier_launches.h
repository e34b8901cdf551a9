// Makes a counterexample to one launch of a program a counterexample to the program, by running the
// launches that compute its integer inputs.
#pragma once

#include <functional>

#include "base/finding.h"
#include "ir/program.h"
#include "target/target.h"

namespace pavo::pipeline {

/// For `VerifyOptions::run_earlier_launches`. The program must outlive it.
std::function<bool(Witness&)> launches_before(const tile::Program& program, size_t step,
                                              const Target& target);

}  // namespace pavo::pipeline
