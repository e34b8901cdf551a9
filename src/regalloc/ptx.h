// Reads a kernel in PTX into the normal form. What is not understood is a UserError.
//
// The machine is a model of NVIDIA's: 255 registers, in which wider values are aligned tuples, and
// 7 predicates. A predicate may also be kept in a register. The members of a vector operand such as
// {%f1, %f2} need not be neighbours, since ptxas moves them.
#pragma once

#include "regalloc/function.h"

namespace pavo::regalloc {

/// An empty `kernel` means the only one.
Function read_ptx(const std::shared_ptr<const SourceFile>& source, std::string_view kernel = {});

}  // namespace pavo::regalloc
