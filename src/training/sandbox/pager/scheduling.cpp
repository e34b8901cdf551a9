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

Cores::Cores() { sched_getaffinity(0, sizeof all_, &all_); }

int Cores::claim(const cpu_set_t& allowed) {
  int best = -1;
  const int own = sched_getcpu();
  for (int step = 0; step < CPU_SETSIZE && (best < 0 || claims_[best] > 0); ++step) {
    const int core = (own + step) % CPU_SETSIZE;
    if (CPU_ISSET(core, &allowed) && (best < 0 || claims_[core] < claims_[best])) best = core;
  }
  if (best >= 0) ++claims_[best];
  return best;
}

void Cores::move_elsewhere() const {
  cpu_set_t others = all_;
  CPU_CLR(sched_getcpu(), &others);
  sched_setaffinity(0, sizeof others, &others);
}

void Pairing::join() {
  if (sched_getaffinity(worker_, sizeof workers_cores_, &workers_cores_) < 0) return;
  core_ = cores_.claim(workers_cores_);
  if (!is_joined()) return;
  cpu_set_t one{};
  CPU_SET(core_, &one);
  for (const int thread : {0, worker_}) sched_setaffinity(thread, sizeof one, &one);
  end_ = Clock::now() + std::chrono::milliseconds(10);
}

void Pairing::part() {
  if (!is_joined()) return;
  cores_.release(core_.exchange(-1));
  sched_setaffinity(worker_, sizeof workers_cores_, &workers_cores_);
  sched_setaffinity(0, sizeof(cpu_set_t), &cores_.all());
}

}  // namespace pavo::sandbox
