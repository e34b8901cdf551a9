// Reads a gfx942 kernel in LLVM's machine IR into the normal form. The scalar registers must have
// been allocated, and the vector registers not yet. What is not understood is a UserError.
#pragma once

#include "regalloc/mir_syntax.h"

namespace pavo::regalloc {

inline constexpr std::string_view amd_architecture = "gfx942";

struct MachineKernel {
  mir::Document document;
  Function function;
  std::map<std::string_view, int> value_named;  ///< Of the virtual registers.
  std::vector<int> first_of_block;  ///< For each of the document's blocks, the function's.
};

/// An empty `kernel` means the only one.
MachineKernel read_mir(const std::shared_ptr<const SourceFile>& source,
                       std::string_view kernel = {});

/// Which components of its value a virtual operand names.
mir::Run components_of(const MachineKernel& kernel, const mir::Operand& operand, int line);

}  // namespace pavo::regalloc
