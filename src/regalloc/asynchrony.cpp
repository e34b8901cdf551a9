#include "regalloc/asynchrony.h"

#include <algorithm>
#include <set>

#include "regalloc/opcodes.h"

namespace pavo::regalloc {
namespace {

using Place = Asynchrony::Place;

/// For each instruction, the values that it must read.
using Holds = std::map<Place, std::set<int>>;

/// Where the kernel can end before the wgmma does, this adds an instruction to hold its values.
void follow(Function& function, const Asynchrony& asynchrony, Place issue, Holds& holds) {
  const Instruction product = function.blocks[issue.first].instructions[issue.second];
  std::set<int> values;
  for (const Operand& operand : product.operands) values.insert(operand.value);
  std::set<std::pair<int, int>> entered;  // Blocks, each with the commits on the way there.
  std::vector<std::pair<Place, int>> pending = {{{issue.first, issue.second + 1}, 0}};
  while (!pending.empty()) {
    auto [place, commits] = pending.back();
    pending.pop_back();
    Block& block = function.blocks[place.first];
    bool is_over = false;
    for (; !is_over && place.second < block.instructions.size(); ++place.second) {
      for (const Operand& operand : block.instructions[place.second].operands) {
        if (operand.is_write && values.contains(operand.value)) holds[place].insert(operand.value);
      }
      const auto step = asynchrony.steps.find(place);
      if (step == asynchrony.steps.end()) continue;
      if (const std::optional<int> left = step->second) {
        holds[place].insert(values.begin(), values.end());
        is_over = commits > *left;
      } else {
        commits = std::min(commits + 1, Asynchrony::most_groups);
      }
    }
    if (is_over) continue;
    if (block.successors.empty()) {
      const std::string_view keep = unified_opcode("kill");
      if (block.instructions.empty() || block.instructions.back().opcode != keep)
        block.instructions.push_back({keep, product.line});
      place.second = static_cast<int>(block.instructions.size()) - 1;
      holds[place].insert(values.begin(), values.end());
    }
    for (const int successor : block.successors) {
      if (entered.emplace(successor, commits).second) pending.push_back({{successor, 0}, commits});
    }
  }
}

}  // namespace

void hold_until_waited_for(Function& function, const Asynchrony& asynchrony) {
  Holds holds;
  for (const Place& issue : asynchrony.issues) follow(function, asynchrony, issue, holds);
  for (auto& [place, values] : holds) {
    auto& operands = function.blocks[place.first].instructions[place.second].operands;
    for (const Operand& operand : operands) {
      if (!operand.is_write) values.erase(operand.value);
    }
    for (const int value : values)
      operands.push_back({.value = value, .count = function.values[value].width});
  }
}

}  // namespace pavo::regalloc
