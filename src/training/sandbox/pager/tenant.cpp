#include "training/sandbox/pager/tenant.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

namespace pavo::sandbox {
namespace {

using namespace std::chrono_literals;

/// Calls that follow each other at once are not worth a pass between them.
constexpr auto delay_after_run = 30ms;
/// For the work of threads in the background.
constexpr auto delay_after_fault = 1s;
/// Faults come in bursts, and to wake the reader for each would take longer than to serve it.
constexpr auto longest_spin = 500us;
constexpr Address longest_prefetch = 4 * page_size;
constexpr Address zeros_ahead = 256 * page_size;

/// The first few entries, as far as they are absent and adjacent.
std::span<Entry> absent_run(std::span<Entry> entries, size_t longest) {
  size_t length = 0;
  while (length < std::min(longest, entries.size()) && entries[length].absent &&
         entries[length].address == entries[0].address + length * page_size)
    ++length;
  return entries.first(length);
}

}  // namespace

int64_t nanoseconds_on(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

Tenant::Tenant(Connections connections, Policy policy, Commons& commons, SiblingSteps& siblings,
               Cores& cores)
    : owner_(std::move(connections.owner)),
      userfault_(std::move(connections.userfault)),
      dropper_(std::move(connections.dropper)),
      gate_(std::move(connections.gate)),
      worker_(dropper_.worker(), std::move(connections.memory)),
      cores_(cores),
      pairing_(dropper_.worker(), cores),
      policy_(policy),
      commons_(commons),
      prefetcher_(table_, siblings) {}

void Tenant::serve() {
  prefer_prompt_wakeups();
  pthread_getcpuclockid(pthread_self(), &serving_clock_);
  try {
    while (connected_) {
      if (pairing_.is_joined() && Clock::now() > pairing_.end()) pairing_.part();
      if (std::exchange(step_is_new_, false)) {
        begin_step();
      } else if (pairing_.is_joined()) {
        attend(5);
      } else if (!next_pass_) {
        attend(-1);
      } else if (const auto wait = *next_pass_ - Clock::now(); wait > 0s) {
        attend(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
      } else {
        shrink();
      }
    }
  } catch (const std::exception& error) {
    // userfaultfd answers so when the worker has exited, which is no fault of the pager's.
    const auto* refusal = dynamic_cast<const std::system_error*>(&error);
    if (refusal == nullptr || refusal->code() != std::errc::no_such_process)
      send(owner_.get(), error.what(), std::strlen(error.what()), MSG_NOSIGNAL);
  }
  end_guesses();
  set_running(false);
  pairing_.part();
  worker_.kill_and_wait();
  // To hang up first would tell the owner that the whole pager had died.
  for (char order; read(owner_.get(), &order, 1) == 1;) continue;
}

void Tenant::attend(int milliseconds) {
  pollfd events[] = {
      {userfault_.descriptor(), POLLIN}, {gate_.descriptor(), POLLIN}, {owner_.get(), POLLIN}};
  if (poll(events, std::size(events), milliseconds) <= 0) return;
  // Another thread could start a process just then, which would be left with the one core.
  if ((events[0].revents & POLLIN) && running_ && pairable_ && !pairing_.is_joined() &&
      worker_.has_one_thread())
    pairing_.join();
  const std::lock_guard lock(mutex_);
  if (events[2].revents) obey();
  if (!running_ && !next_pass_ && (events[0].revents || events[1].revents))
    next_pass_ = Clock::now() + delay_after_fault;
  if (events[0].revents & POLLIN) {
    if (const auto event = userfault_.next()) handle(*event);
  }
  if (events[1].revents & POLLIN) {
    if (const auto call = gate_.next()) admit(*call);
  } else if (events[1].revents) {
    connected_ = false;  // No process is left.
  }
}

void Tenant::obey() {
  char order;
  if (read(owner_.get(), &order, 1) != 1) {
    connected_ = false;
  } else if (order == 'r') {
    set_running(true);
    next_pass_.reset();
    step_is_new_ = policy_ != Policy::no_prefetch;
  } else if (order == 'i') {
    set_running(false);
    next_pass_ = Clock::now() + delay_after_run;
    reading_ahead_ = false;
    more_guesses_.notify_one();
  } else if (order == 's') {
    counts_.absent_pages =
        std::ranges::count_if(table_.all(), [](const Entry& entry) { return entry.absent; });
    Counts counts = counts_;
    counts.serving_nanoseconds += nanoseconds_on(serving_clock_);
    send(owner_.get(), &counts, sizeof counts, MSG_NOSIGNAL);
  }
}

void Tenant::set_running(bool running) {
  cores_.count_running(int{running} - int{std::exchange(running_, running)});
}

// No page can be filled while a discard is unread, and the kernel hands over faults first. So after
// a failure the threads stay asleep until the queue is empty, or they could keep it full for ever.
void Tenant::handle(const Userfault::Event& first) {
  std::vector<Address> waiting;
  bool failed = false;
  for (std::optional event = first; event; event = failed ? userfault_.next() : std::nullopt) {
    if (event->kind == Userfault::Event::discarded) {
      for (Entry& entry : table_.within(event->range)) entry = {entry.address};
    } else {
      failed |= !supply(waiting.emplace_back(event->range.start));
    }
  }
  // The worker takes this thread's core as it wakes, and the reader must not be left waiting.
  const Unlocked meanwhile(mutex_);
  for (const Address page : waiting) userfault_.wake(page);
}

bool Tenant::supply(Address page) {
  Entry* entry = table_.find(page);
  if (entry && entry->absent) {
    restore({entry, 1}, workspace());
    if (entry->absent) return false;
    ++counts_.faults;
    if (policy_ == Policy::no_prefetch) return true;
    const size_t before = guesses_.size();
    prefetcher_.note_fault(*entry, guesses_);
    if (cores_.spare(1) <= 0) guesses_.resize(before);
    if (guesses_.size() > before) more_guesses_.notify_one();
    return true;
  }
  // Memory that was never touched, or was discarded. More of it is probably about to be.
  Range untouched{page, page + zeros_ahead};
  for (const Entry& next : table_.within(untouched)) {
    if (!next.absent) continue;
    untouched.end = next.address;
    break;
  }
  return userfault_.fill_with_zeros(untouched);
}

void Tenant::admit(const Gate::Call& call) {
  // The worker's descendants pass through the gate too, and they have all of their pages.
  if (worker_.has_thread(call.thread)) {
    pairing_.part();
    if (call.shares_memory) stoppable_ = false;
    if (call.shares_memory || call.chooses_cores) pairable_ = false;
    for (std::span<Entry> rest = table_.within(call.needs); !rest.empty();) {
      const size_t done = rest[0].absent ? restore(absent_run(rest, longest_run), workspace()) : 1;
      rest = rest.subspan(done);
      if (done > 0) continue;
      if (const auto event = userfault_.next()) handle(*event);
      sched_yield();
    }
  }
  gate_.admit(call);
}

void Tenant::begin_step() {
  pairing_.part();
  stop_reading_ahead();
  guesses_ = prefetcher_.begin_step();
  reading_ahead_ = true;
  reader_ = std::async(std::launch::async, [this] { read_ahead(); });
}

/// On a core that no sandbox needs, since a wrong guess would otherwise cost more than a right one
/// saves.
void Tenant::read_ahead() {
  const auto space = std::make_unique<Workspace>(commons_);
  std::unique_lock lock(mutex_);
  for (Clock::time_point last_guess; reading_ahead_;) {
    if (guesses_.empty() && Clock::now() > last_guess + longest_spin) {
      more_guesses_.wait(lock);
    } else if (cores_.spare(1) <= 0) {
      const Unlocked meanwhile(mutex_);
      std::this_thread::sleep_for(2ms);
    } else if (sched_getcpu() == pairing_.core()) {
      const Unlocked meanwhile(mutex_);
      cores_.move_elsewhere();
    } else if (guesses_.empty()) {
      const Unlocked meanwhile(mutex_);
      for (const auto until = Clock::now() + 3us; Clock::now() < until;) sched_yield();
    } else {
      prefetch(*space);
      last_guess = Clock::now();
    }
  }
  counts_.serving_nanoseconds += nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
}

void Tenant::end_guesses() {
  const std::lock_guard lock(mutex_);
  reading_ahead_ = false;
  more_guesses_.notify_one();
}

void Tenant::stop_reading_ahead() {
  end_guesses();
  if (reader_.valid()) reader_.get();
}

/// With the mutex held. It restores only a few pages, since a fault may bring better guesses.
void Tenant::prefetch(Workspace& space) {
  const Address first = guesses_.back();
  Address end = first;
  for (; !guesses_.empty() && guesses_.back() == end && end < first + longest_prefetch;
       end += page_size)
    guesses_.pop_back();
  for (std::span<Entry> rest = table_.within({first, end}); !rest.empty();) {
    const size_t done = rest[0].absent ? restore(absent_run(rest, longest_run), space) : 0;
    counts_.prefetched_pages += done;
    rest = rest.subspan(std::max<size_t>(done, 1));
  }
}

/// With the mutex held. Returns how many of the pages this call brought back.
size_t Tenant::restore(std::span<Entry> run, Workspace& space) {
  const Address start = run[0].address;
  std::array<Packed, longest_run> packed;
  std::ranges::transform(run, packed.begin(), &Entry::packed);
  {
    const Unlocked meanwhile(mutex_);
    for (size_t index = 0; index < run.size(); ++index)
      space.coder.decode(start + index * page_size, packed[index], space.pages[index]);
  }
  run = absent_run(run, run.size());
  if (run.empty()) return 0;
  const size_t filled = userfault_.fill(start, std::span(space.pages).first(run.size()));
  for (Entry& entry : run.first(filled)) entry.absent = false;
  return filled;
}

Tenant::Workspace& Tenant::workspace() {
  if (!workspace_) workspace_ = std::make_unique<Workspace>(commons_);
  return *workspace_;
}

}  // namespace pavo::sandbox
