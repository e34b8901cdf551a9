// The normal form as text, for a model to read. `explanation_of_normal_text` is its grammar.
#pragma once

#include "regalloc/function.h"

namespace pavo::regalloc {

std::string normal_text(const Function& function);
/// One line of it, without its classes.
std::string normal_text(const Function& function, const Instruction& instruction);

/// The task, the notation and the form of an answer.
std::string_view explanation_of_normal_text();

}  // namespace pavo::regalloc
