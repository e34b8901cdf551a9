// What an opcode demands of its registers, though machine IR need not say so. The text never shows
// these ties, and llc adds a missing `early-clobber` as it reads. The families are those of gfx942
// in LLVM 19's instruction tables.
#pragma once

#include "regalloc/mir_syntax.h"

namespace pavo::regalloc::mir {

/// From the position of each read to that of the write that must have the same registers.
std::map<size_t, size_t> ties_of(const Statement& statement);

/// Whether a result of so many registers may land before the reads are over.
bool writes_early(std::string_view opcode, int width);

}  // namespace pavo::regalloc::mir
