// Edits of lowered code, as a faulty compiler might make them.
#pragma once

#include <functional>

#include "ir/thread.h"

namespace pavo::sim::testing {

using namespace thread;

/// Calls `keep` on each instruction of one kind, which it may change, and drops it on false.
template <typename Kind>
void edit(Block& block, const std::function<bool(Kind&)>& keep) {
  Block kept;
  for (Instruction& instruction : block) {
    std::visit(
        [&](auto& action) {
          if constexpr (requires { action.body; }) edit(action.body, keep);
          if constexpr (requires { action.then; }) {
            edit(action.then, keep);
            edit(action.otherwise, keep);
          }
        },
        instruction.action);
    auto* action = std::get_if<Kind>(&instruction.action);
    if (action == nullptr || keep(*action)) kept.push_back(std::move(instruction));
  }
  block = std::move(kept);
}

using Damage = std::function<void(Program&)>;

template <typename Kind>
Damage drop(const std::function<bool(const Kind&)>& which) {
  return
      [=](Program& program) { edit<Kind>(program.body, [&](Kind& one) { return !which(one); }); };
}

template <typename Kind>
Damage change(const std::function<void(Kind&)>& how) {
  return [=](Program& program) {
    edit<Kind>(program.body, [&](Kind& one) {
      how(one);
      return true;
    });
  };
}

}  // namespace pavo::sim::testing
