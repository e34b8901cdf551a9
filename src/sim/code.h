// A program's nested blocks as one list of steps with jumps, so that a warp can pause anywhere.
#pragma once

#include <vector>

#include "ir/thread.h"

namespace pavo::sim {

struct Step {
  /// An If is three steps and a loop two. Every other instruction is one Begin.
  enum class Part : uint8_t { Begin, Else, End };
  const thread::Instruction* instruction = nullptr;
  Part part = Part::Begin;
  /// From Begin or Else, the instruction's next part; from End, its Begin.
  int partner = 0;
  thread::Regs reads;
  thread::Regs writes;
};

/// Ghosts are spliced in or left out.
std::vector<Step> flatten(const thread::Block& body, bool with_ghosts);

}  // namespace pavo::sim
