#include "bindings/signals.h"

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <utility>

namespace pavo::bindings {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds interval{50};

thread_local Clock::time_point next_check;
thread_local bool is_handling = false;

}  // namespace

void run_signal_handlers() {
  const Clock::time_point now = Clock::now();
  if (now < next_check) return;
  next_check = now + interval;
  // Python runs handlers on the main thread alone.
  if (syscall(SYS_gettid) != getpid()) return;
  const nanobind::gil_scoped_acquire held;
  const bool was_handling = std::exchange(is_handling, true);
  const int status = PyErr_CheckSignals();
  is_handling = was_handling;
  if (status != 0) throw nanobind::python_error();
}

bool is_in_signal_handler() { return is_handling; }

}  // namespace pavo::bindings
