// Tells a user what a value is and which lines it came through.
#pragma once

#include <string>
#include <vector>

#include "sim/check/shadows.h"

namespace pavo::sim {

/// Appends notes such as "left is a[0, 64] {m=0, k=64}, loaded into pipe.a, stage 1", each at its
/// line. A computed value is followed back to an element that gave it the `wanted` fields.
void add_trail(const Run& run, const Shadows& shadows, const std::string& subject, Shadow shadow,
               std::vector<Note>& trail, FieldMask wanted = 0);

/// The finding for garbage that has reached `destination`, such as "this mask".
Problem garbage_problem(const Run& run, const Shadows& shadows, Shadow shadow,
                        const std::string& destination);

}  // namespace pavo::sim
