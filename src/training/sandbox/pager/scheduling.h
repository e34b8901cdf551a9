// A fault passes from the worker to the pager and back. On a busy machine each would wait for
// another program's time slice to end, which takes a hundred times longer than the fault's service.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>

namespace pavo::sandbox {

/// Asks for short slices, with which the calling thread runs as soon as it wakes and gets no larger
/// share. Threads that it starts are scheduled as usual. Linux before 6.12 ignores the request.
void prefer_prompt_wakeups();

/// Lets other threads go first, without starving the calling one. There is no way back.
void step_aside();

/// The pager's cores, and how its sandboxes use them. Any thread may use it.
class Cores {
 public:
  Cores();

  const cpu_set_t& all() const { return all_; }
  /// What is left if each running sandbox takes so many. It may be negative.
  int spare(int each) const { return CPU_COUNT(&all_) - each * running_; }
  void count_running(int change) { running_ += change; }

  /// The calling thread's core, unless another of `allowed` has fewer claims. -1 if there is none.
  int claim(const cpu_set_t& allowed);
  void release(int core) { --claims_[core]; }
  /// Keeps the calling thread off the core that it is on.
  void move_elsewhere() const;

 private:
  cpu_set_t all_{};
  std::atomic<int> running_ = 0;
  std::array<std::atomic<int>, CPU_SETSIZE> claims_{};
};

/// Keeps a worker and the thread that serves its faults on one core, for a few milliseconds at a
/// time. Left alone, the scheduler wakes each on an idle core, and in a virtual machine that makes
/// a fault six times slower.
class Pairing {
 public:
  using Clock = std::chrono::steady_clock;

  Pairing(int worker, Cores& cores) : worker_(worker), cores_(cores) {}

  /// With the calling thread.
  void join();
  /// Must come before either starts a thread or a process, which would inherit the one core.
  void part();

  bool is_joined() const { return core_ >= 0; }
  int core() const { return core_; }
  /// When to part, so that the scheduler can spread the load again.
  Clock::time_point end() const { return end_; }

 private:
  int worker_;
  Cores& cores_;
  cpu_set_t workers_cores_{};
  std::atomic<int> core_ = -1;
  Clock::time_point end_;
};

}  // namespace pavo::sandbox
