#include "regalloc/asynchrony.h"

#include <set>

namespace pavo::regalloc {
namespace {

using Place = Asynchrony::Place;

std::set<Place> waits_reached(const Function& function, const Asynchrony& asynchrony, Place issue) {
  std::set<Place> waits;
  std::set<std::pair<int, int>> entered;  // Blocks, each with the commits on the way there.
  for (std::vector<std::pair<Place, int>> pending = {{issue, 0}}; !pending.empty();) {
    auto [from, commits] = pending.back();
    pending.pop_back();
    bool is_over = false;
    for (auto step = asynchrony.steps.lower_bound(from);
         !is_over && step != asynchrony.steps.end() && step->first.first == from.first; ++step) {
      if (const std::optional<int> left = step->second) {
        waits.insert(step->first);
        is_over = commits > *left;
      } else {
        commits = std::min(commits + 1, Asynchrony::most_groups);
      }
    }
    for (const int successor : function.blocks[from.first].successors) {
      if (!is_over && entered.emplace(successor, commits).second)
        pending.push_back({{successor, 0}, commits});
    }
  }
  return waits;
}

}  // namespace

void hold_until_waited_for(Function& function, const Asynchrony& asynchrony) {
  const auto operands_at = [&](Place place) -> std::vector<Operand>& {
    return function.blocks[place.first].instructions[place.second].operands;
  };
  std::map<Place, std::set<int>> held;
  for (const Place& issue : asynchrony.issues) {
    for (const Place& wait : waits_reached(function, asynchrony, issue)) {
      for (const Operand& operand : operands_at(issue)) held[wait].insert(operand.value);
    }
  }
  for (const auto& [wait, values] : held) {
    for (const int value : values)
      operands_at(wait).push_back({.value = value, .count = function.values[value].width});
  }
}

}  // namespace pavo::regalloc
