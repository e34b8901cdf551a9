// The keeper is the ancestor of all of a sandbox's processes, and the first in its namespace. It
// counts their memory, and leaves none behind. It runs none of the candidate's code.
//
// The sandbox's owner sends single bytes: 'r' when a run starts, 'i' when the worker falls idle,
// and 'k' to kill. The keeper answers 'i' with "ok", and its last word is why the sandbox ended:
// "memory", "tasks", "killed", or "exit" and the worker's wait status.
#pragma once

#include <cstdint>

namespace pavo::sandbox {

struct Charge {
  int owner;  ///< A socket.
  int worker;
  int64_t memory;
  int64_t tasks;  ///< The most processes and threads.
};

/// The working directory is the sandbox's folder, whose files count as memory.
void keep(const Charge& charge);

}  // namespace pavo::sandbox
