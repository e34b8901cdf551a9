// Pages one sandbox. Its thread serves faults. During a run a second one restores the pages
// that will probably be used, and a third makes the passes while the first waits.
//
// The sandbox's owner sends single bytes: 'r' when a run starts, 'i' when it ends, and 's' to be
// sent `Counts`. If paging fails, the owner is sent the reason and the worker is killed.
//
// The kernel fills absent pages with zeros once the userfaultfd is closed. So the pager closes it
// only after the worker has died, and the owner holds a copy in case the pager dies first.
#pragma once

#include <chrono>
#include <condition_variable>
#include <future>
#include <memory>

#include "training/sandbox/pager/brief_mutex.h"
#include "training/sandbox/pager/coder.h"
#include "training/sandbox/pager/guest.h"
#include "training/sandbox/pager/prefetch.h"
#include "training/sandbox/pager/process.h"
#include "training/sandbox/pager/scheduling.h"
#include "training/sandbox/pager/userfault.h"

namespace pavo::sandbox {

/// The others are for the benchmark to compare with.
enum class Policy : char { full = 'f', plain_zstd = 'z', no_prefetch = 'n' };

struct Counts {
  int64_t absent_pages;
  int64_t faults;
  int64_t prefetched_pages;
  int64_t whole_passes;
  int64_t serving_nanoseconds;  ///< CPU time, like the next.
  int64_t shrinking_nanoseconds;
};

struct Connections {
  Descriptor owner;
  Descriptor userfault;
  Descriptor memory;
  Descriptor dropper;
  Descriptor gate;
};

class Tenant {
 public:
  Tenant(Connections connections, Policy policy, Commons& commons, SiblingSteps& siblings,
         Cores& cores);

  /// Returns when the owner hangs up.
  void serve();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t longest_run = 16;

  struct Workspace {
    explicit Workspace(Commons& commons) : coder(commons) {}
    Coder coder;
    std::array<Page, longest_run> pages;
  };

  // tenant.cpp: events, and bringing pages back.
  void attend(int milliseconds);
  void obey();
  void set_running(bool running);
  void handle(const Userfault::Event& first);
  bool supply(Address page);
  void admit(const Gate::Call& call);
  void begin_step();
  void read_ahead();
  void end_guesses();
  void stop_reading_ahead();
  void prefetch(Workspace& space);
  size_t restore(std::span<Entry> run, Workspace& space);
  Workspace& workspace();

  // shrink.cpp: taking pages away.
  void shrink();
  bool make_pass();
  bool stop_worker();
  std::vector<Address> takeable_pages() const;
  bool take(std::span<const Address> pages);
  bool pack(Entry& entry, const Page& page);
  void drop(std::span<const Range> ranges);

  Descriptor owner_;
  Userfault userfault_;
  Dropper dropper_;
  Gate gate_;
  Process worker_;
  Cores& cores_;
  Pairing pairing_;
  Policy policy_;
  Commons& commons_;
  PageTable table_;
  Prefetcher prefetcher_;
  std::unique_ptr<Workspace> workspace_;
  Counts counts_{};
  clockid_t serving_clock_;
  bool connected_ = true;
  bool running_ = false;
  bool step_is_new_ = false;
  bool stoppable_ = true;
  bool pairable_ = true;
  std::optional<Clock::time_point> next_pass_;
  /// Guards the entries, the counts and the guesses. It is held from reading an event to acting on
  /// it, and over each fill, so that no fill can bring back a page that was discarded.
  BriefMutex mutex_;
  Guesses guesses_;
  bool reading_ahead_ = false;
  std::condition_variable_any more_guesses_;
  std::future<void> reader_;
};

int64_t nanoseconds_on(clockid_t clock);

}  // namespace pavo::sandbox
