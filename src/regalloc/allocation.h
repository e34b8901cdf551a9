// A map from values to registers, and its text:
//
//     allocation 1
//     %12=v4 %13=a0 %14=v8,v9
//
// A value goes by its name in the source or in the normal form. One register stands for the tuple
// that begins there. The first line, which gives the format's version, may be left out.
#pragma once

#include "regalloc/function.h"

namespace pavo::regalloc {

/// For each value, the register of each component. Nothing about it is trusted until it is
/// verified.
using Allocation = std::vector<std::vector<Register>>;

enum class Naming : uint8_t { Source, Normal };

/// In the normal form, values are numbered in letters: a, b, ..., z, aa, ab, ... Tokenizers spend a
/// token on each digit, and one on two letters.
std::string name(const Function& function, int value, Naming naming);

/// The registers of a tuple that begins at `first`.
std::vector<Register> tuple_at(Register first, int width);

/// Only the fixed values have registers.
Allocation empty_allocation(const Function& function);

/// Text that is not an allocation of this function's values is a UserError.
Allocation read_allocation(const Function& function, const std::shared_ptr<const SourceFile>& file);
/// Of an allocation that was verified. Only the source's naming has the line with the version.
std::string print(const Function& function, const Allocation& allocation, Naming naming);

/// One more than the highest register of each bank. From LLVM 20, the reserved ones wait at the top
/// of their bank and are moved down afterwards, so each of those counts as one.
PerBank<int> registers_used(const Machine& machine, const Allocation& allocation);

}  // namespace pavo::regalloc
