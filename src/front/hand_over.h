// Cuts a program's contract into one for each launch.
//
//   a tensor that the launch writes    has the program's promises
//   one that an earlier launch wrote   is an input, tagged with what that launch promised of it
//   one that nothing has written yet   is an input of garbage
#pragma once

#include "ir/program.h"

namespace pavo::front {

/// Each step comes with the whole program's contract, and with its own tensors' access. `declared`
/// is that contract with the access that the source gives. Throws a UserError.
void hand_over(const Contract& declared, std::vector<tile::Program::Step>& steps);

}  // namespace pavo::front
