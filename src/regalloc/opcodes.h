// One small vocabulary for the instructions of both machines. It is for a model to read: the
// verifier goes by operands alone.
#pragma once

#include <string_view>

namespace pavo::regalloc {

/// "add" for `V_ADD_F32_e32` and for `add.s32`. What fits no family is "op".
std::string_view unified_opcode(std::string_view opcode);

}  // namespace pavo::regalloc
