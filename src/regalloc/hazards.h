// Everything that each write must leave alone.
//
// If no write lands on one of its hazards, then by induction along any lane's path every held
// component is in its register, and so every read sees its own definition.
#pragma once

#include "regalloc/liveness.h"

namespace pavo::regalloc {

struct Hazard {
  enum class Kind : uint8_t {
    Live,          ///< They are read later.
    EarlyClobber,  ///< The instruction may still be reading them.
    OtherResult,   ///< The same instruction writes them.
    IdleLanes,     ///< Lanes that are switched off hold them, and the write ignores the mask.
  };
  Kind kind = Kind::Live;
  const Instruction& instruction;
  const Operand& write;
  std::span<const Part> others;  ///< The written value may be among them, and is no hazard.
  /// Of a copy, the written components whose source is held. If the copy is onto itself, they
  /// change nothing.
  Components copied = 0;
};

void for_each_hazard(const Liveness& liveness, const std::function<void(const Hazard&)>& visit);

}  // namespace pavo::regalloc
