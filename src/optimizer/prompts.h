// What a model is told, and how its answers are read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/selector.h"

namespace pavo::optimizer {

/// How much a prompt holds. A model whose context overflows gets the next one down.
enum class Detail : uint8_t { Least, Guide, Manual };

struct Situation {
  std::string title;
  std::string card;
  std::string kernel;  ///< Its source.
  const Attempt& attempt;
};

std::string planning_system();
std::string planning_prompt(const Situation& situation, const Ranking& recipes,
                            const std::string& guidance, std::vector<Trajectory> trajectories,
                            Detail detail);

std::string lowering_system(Detail detail);
std::string lowering_prompt(const Situation& situation, const std::vector<const Recipe*>& recipes,
                            Detail detail);
/// The attempt's message goes in verbatim.
std::string repair_prompt(const Attempt& attempt);

std::string critique_prompt(const std::string& guidance, std::vector<Trajectory> trajectories,
                            Detail detail);

/// The last fenced block that defines the function or, with no fences, the whole reply if it does.
std::optional<std::string> code_in(const std::string& reply, const std::string& function);

}  // namespace pavo::optimizer
