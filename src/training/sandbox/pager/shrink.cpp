// A pass over an idle sandbox. The worker is stopped throughout, so no thread can write to a page
// between its reading and its dropping, or change the mappings.

#include <malloc.h>
#include <poll.h>
#include <signal.h>

#include "training/sandbox/pager/tenant.h"

namespace pavo::sandbox {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_wait_to_stop = 250ms;
constexpr auto longest_wait_for_core = 1s;
constexpr auto delay_after_failure = 2s;
constexpr int dropper_milliseconds = 60'000;

}  // namespace

void Tenant::shrink() {
  next_pass_.reset();
  stop_reading_ahead();
  if (!stoppable_) return;
  // Running sandboxes come first. A thread cannot take back its priority, so this is a new one.
  const auto pass = [this] {
    step_aside();
    const bool whole = make_pass();
    counts_.shrinking_nanoseconds += nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    return whole;
  };
  if (!std::async(std::launch::async, pass).get()) {
    if (!running_ && !next_pass_) next_pass_ = Clock::now() + delay_after_failure;
    return;
  }
  // These take locks that other sandboxes' faults need, which a slow thread must not hold.
  const int64_t start = nanoseconds_on(serving_clock_);
  next_pass_.reset();
  ++counts_.whole_passes;
  guesses_ = Guesses();
  prefetcher_.end_step();
  workspace_.reset();
  commons_.pool.sweep();
  malloc_trim(0);
  const int64_t tidying = nanoseconds_on(serving_clock_) - start;
  counts_.shrinking_nanoseconds += tidying;
  counts_.serving_nanoseconds -= tidying;
}

bool Tenant::make_pass() {
  bool whole = false;
  if (stop_worker()) {
    const std::vector<Address> pages = takeable_pages();
    table_.track(pages);
    whole = take(pages);
  }
  worker_.signal(SIGCONT);
  return whole;
}

bool Tenant::stop_worker() {
  worker_.signal(SIGSTOP);
  const auto deadline = Clock::now() + longest_wait_to_stop;
  // A thread may need a page, or the gate, before it can stop.
  while (connected_ && !running_ && Clock::now() < deadline) {
    if (worker_.is_stopped()) return stoppable_;
    attend(1);
  }
  return false;
}

std::vector<Address> Tenant::takeable_pages() const {
  const std::vector<Range> kept = worker_.control_blocks();
  if (kept.empty()) return {};
  std::vector<Address> pages;
  for (const Range mapping : worker_.anonymous_memory()) {
    std::vector<Address> found = worker_.private_pages(mapping);
    std::erase_if(found, [&](Address page) {
      return std::ranges::any_of(kept, [&](Range block) { return block.contains(page); });
    });
    if (!found.empty() && userfault_.watch(mapping))
      pages.insert(pages.end(), found.begin(), found.end());
  }
  return pages;
}

/// False if the next run arrived first.
bool Tenant::take(std::span<const Address> pages) {
  constexpr size_t pages_in_batch = Dropper::most_ranges - longest_run;
  std::vector<Range> leaving;
  const auto patience = Clock::now() + longest_wait_for_core;
  for (size_t batched = 0; !pages.empty();) {
    // What is packed but not yet dropped is simply left where it is.
    attend(0);
    // A running sandbox wants two cores: its own, and one on which its pages are prefetched.
    while (cores_.spare(2) <= 0 && !running_ && connected_ && Clock::now() < patience) attend(3);
    if (running_ || !connected_) return false;
    size_t length = 1;
    while (length < std::min(longest_run, pages.size()) &&
           pages[length] == pages[0] + length * page_size)
      ++length;
    const std::span contents = std::span(workspace().pages).first(length);
    const bool readable = worker_.read(pages[0], contents);
    for (size_t index = 0; readable && index < length; ++index) {
      const Address page = pages[index];
      if (!pack(*table_.find(page), contents[index])) continue;
      if (leaving.empty() || leaving.back().end != page) leaving.push_back({page, page});
      leaving.back().end += page_size;
      ++batched;
    }
    pages = pages.subspan(length);
    if (batched >= pages_in_batch || (pages.empty() && batched > 0)) {
      drop(leaving);
      leaving.clear();
      batched = 0;
    }
  }
  return true;
}

bool Tenant::pack(Entry& entry, const Page& page) {
  Coder& coder = workspace().coder;
  const Packed before = std::move(entry.packed);
  if (policy_ == Policy::plain_zstd) {
    entry.packed = coder.encode_plainly(page);
  } else {
    if (before) entry.packed = coder.revise(entry.address, page, before);
    if (!entry.packed) entry.packed = coder.encode(entry.address, page);
  }
  if (!entry.packed) return false;
  if (!before || before.checksum() != entry.packed.checksum()) entry.history |= 1;
  return true;
}

void Tenant::drop(std::span<const Range> ranges) {
  for (const Range range : ranges)
    for (Entry& entry : table_.within(range)) entry.absent = true;
  dropper_.request(ranges);
  for (;;) {
    pollfd events[] = {{userfault_.descriptor(), POLLIN}, {dropper_.descriptor(), POLLIN}};
    if (poll(events, std::size(events), dropper_milliseconds) == 0)
      throw std::runtime_error("the process that drops pages does not answer");
    if (events[1].revents) break;
    // The discards are the dropper's own, but it may need a page that it has just dropped.
    const std::lock_guard lock(mutex_);
    const auto event = userfault_.next();
    if (!event || event->kind != Userfault::Event::fault) continue;
    supply(event->range.start);
    userfault_.wake(event->range.start);
  }
  dropper_.await_answer();
  if (!worker_.is_stopped()) throw std::runtime_error("the worker was woken while being paged out");
}

}  // namespace pavo::sandbox
