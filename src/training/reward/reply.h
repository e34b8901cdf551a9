// Finds the Python program in a model's reply.
#pragma once

#include <optional>
#include <string>

namespace pavo::reward {

/// The reply itself if it is Python. Otherwise its last fenced block of Python that defines a
/// function or a class, with the blocks that it builds on and without its tests, or failing that
/// its last one. What a model thinks aloud, up to `</think>`, is skipped. An unfenced reply that
/// looks like a program is one, even if it has a syntax error.
std::optional<std::string> program_in(const std::string& reply);

}  // namespace pavo::reward
