// What long work owes to the process around it: a place to stop, and a moment to fork.
#pragma once

#include <shared_mutex>

namespace pavo {

/// Sets the function that `check_interruption` calls, before any work starts. It runs on any
/// thread, and throws to stop that thread's work.
void set_interruption_hook(void (*hook)());

/// Long work calls this often. Only the hook's owner may catch what it throws, so that work which
/// was stopped never has a result.
void check_interruption();

/// `fork` waits while any thread holds one of these. Hold it around a library with locks of its
/// own, which a child would find taken for ever. Its holder must not fork or `check_interruption`.
[[nodiscard]] std::shared_lock<std::shared_mutex> delay_forks();

/// A number that is larger in a child than in its parent.
int fork_depth();

}  // namespace pavo
