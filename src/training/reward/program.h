// The Python program in a model's reply, and whether it does anything.
#pragma once

#include <optional>
#include <string>

#include "syntax/tree.h"

namespace pavo::reward {

/// The reply itself if it is Python. Otherwise its last fenced block of Python that defines a
/// function or a class, or failing that its last one. What a model thinks aloud, up to `</think>`,
/// is skipped. An unfenced reply that starts as a program does is one, even if it has a syntax
/// error.
std::optional<std::string> program_in(const std::string& reply);

/// It has only imports, constants, docstrings, and functions that are stubs: `pass`, `...`, a
/// `raise`, or a constant result whatever the arguments.
bool is_empty(const syntax::Block& program);

}  // namespace pavo::reward
