// Follows the execution mask through machine IR, and cuts blocks where it changes.
//
// The wave runs both sides of a divergent branch, but each lane takes part in only one. LLVM's
// structured control flow switches lanes off just before a branch on the mask:
//
//     bb.0:  $exec = S_MOV_B64_term ...     lanes are switched off
//            S_CBRANCH_EXECZ %bb.2          where the wave would go if none were left
//     bb.1:  ...
//     bb.2:  $exec = S_OR_B64 $exec, ...    the next write of the mask switches them on again
//
// So a lane's own path has an edge from the first write to the second, which is recorded as a
// resumption. A write of the mask that fits no such pattern is refused. That the scalar code
// restores the right bits is taken on trust: no allocation of vector registers can change it.
#pragma once

#include "regalloc/mir_syntax.h"

namespace pavo::regalloc::mir {

/// Statements under one execution mask, but for stretches in which every lane is forced on.
struct Segment {
  struct Step {
    const Statement* statement = nullptr;
    bool is_whole_wave = false;
  };
  std::vector<Step> steps;
  std::vector<int> successors;
  std::vector<int> resumptions;
};

struct Segments {
  std::vector<Segment> segments;
  std::vector<int> first_of_block;
};

Segments cut_at_mask_changes(const Document& document);

}  // namespace pavo::regalloc::mir
