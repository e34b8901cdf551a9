// Runs Python's signal handlers during a proof or a simulation, so that Ctrl-C stops it.
#pragma once

namespace pavo::bindings {

/// The interruption hook. Throws what a handler raises.
void run_signal_handlers();

/// Whether this thread is in such a handler, above work that holds its kernel's lock.
bool is_in_signal_handler();

}  // namespace pavo::bindings
