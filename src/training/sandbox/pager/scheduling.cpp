#include "training/sandbox/pager/scheduling.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace pavo::sandbox {
namespace {

/// The kernel's sched_attr, which only recent C libraries declare.
struct Attributes {
  uint32_t size = sizeof(Attributes);
  uint32_t policy;
  uint64_t flags;
  int32_t niceness;
  uint32_t priority;
  uint64_t slice_nanoseconds;
  uint64_t deadline;
  uint64_t period;
};

}  // namespace

void prefer_prompt_wakeups() {
  constexpr uint64_t reset_on_fork = 1;
  const Attributes attributes{.flags = reset_on_fork,
                              .niceness = getpriority(PRIO_PROCESS, 0),
                              .slice_nanoseconds = 100'000};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void step_aside() { setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10); }

}  // namespace pavo::sandbox
