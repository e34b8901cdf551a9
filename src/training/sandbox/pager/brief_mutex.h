// A mutex that is held for microseconds, which is less than it takes to sleep and be woken.
#pragma once

#include <chrono>
#include <mutex>

namespace pavo::sandbox {

class BriefMutex {
 public:
  void lock() {
    using Clock = std::chrono::steady_clock;
    if (mutex_.try_lock()) return;
    for (const auto limit = Clock::now() + std::chrono::microseconds(20); Clock::now() < limit;)
      if (mutex_.try_lock()) return;
    mutex_.lock();
  }

  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

/// Lets go of a held mutex for a scope.
class Unlocked {
 public:
  explicit Unlocked(BriefMutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() { mutex_.lock(); }

 private:
  BriefMutex& mutex_;
};

}  // namespace pavo::sandbox
