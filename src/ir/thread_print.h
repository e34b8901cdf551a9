// The thread IR as text, for `pavo compile --emit thread`.
#pragma once

#include <string>

#include "ir/thread.h"

namespace pavo::thread {

std::string to_string(const Program& program);

}  // namespace pavo::thread
