#include "base/interruption.h"

#include <pthread.h>

#include <memory>

namespace pavo {
namespace {

void (*interruption_hook)() = nullptr;
std::shared_mutex fork_mutex;
int depth = 0;

void start_child() {
  // The child's thread has another id, so it cannot unlock what the parent's locked.
  std::construct_at(&fork_mutex);
  ++depth;
}

[[maybe_unused]] const int registered =
    pthread_atfork([] { fork_mutex.lock(); }, [] { fork_mutex.unlock(); }, start_child);

}  // namespace

void set_interruption_hook(void (*hook)()) { interruption_hook = hook; }

void check_interruption() {
  if (interruption_hook != nullptr) interruption_hook();
}

std::shared_lock<std::shared_mutex> delay_forks() { return std::shared_lock(fork_mutex); }

int fork_depth() { return depth; }

}  // namespace pavo
