// Carries clocks through mbarriers, and checks that no schedule could confuse their phases.
//
// A wait names only a parity. It means the same phase in every schedule only if the waiter knows
// that the phase before is over, and the phase after cannot end without it.
#pragma once

#include <map>
#include <vector>

#include "sim/check/clocks.h"

namespace pavo::sim {

class Phases {
 public:
  Phases(const Run& run, Clocks& clocks) : run_(run), clocks_(clocks) {}

  void begin_cluster();
  /// Fails if a block could exit before a signal or a TMA load has landed in its shared memory.
  void end_cluster() const;
  void exit(const Warp& warp);

  void initialise(const Warp& warp, int lane, int mbarrier);
  void publish_initialisation(const Warp& warp);
  /// An arrival, or bytes expected or delivered. Only a `releasing` one passes the clock on.
  void signal(const Warp& warp, LaneMask lanes, int mbarrier, bool releasing);
  void expect_delivery(const Warp& warp, int mbarrier);
  void complete(const Warp& warp, int mbarrier);
  /// These lanes have seen the last phase end.
  void pass(const Warp& warp, LaneMask lanes, int mbarrier);

  /// An arrival at a named barrier of the author's, which the `last` one opens. Such a barrier only
  /// counts, so each round must be over before anyone can arrive for the next.
  void arrive_at_named(const Warp& warp, int gate, bool last);

  Epoch completed(int mbarrier) const { return mbarriers_[mbarrier].completed; }

 private:
  /// Something that one thread did, or that one phase covers.
  struct Event {
    int component = 0;
    Epoch epoch = 0;
    OpId op = absent;
  };
  struct Mbarrier {
    Event initialisation;
    bool published = false;
    Epoch completed = 0;
    Clock arriving;
    Clock released;
    std::vector<Event> waits;  ///< For the last completed phase.
  };

  struct Rounds {
    std::vector<Event> previous;
    std::vector<Event> present;
  };

  void check_initialised(const Warp& warp, int lane, int mbarrier) const;
  [[noreturn]] void fail(const Warp& warp, const std::string& message, OpId other = absent) const;

  const Run& run_;
  Clocks& clocks_;
  std::vector<Mbarrier> mbarriers_;
  std::map<int, Rounds> named_;
  std::vector<Clock> at_exit_;               ///< One a block.
  std::vector<std::vector<Event>> inbound_;  ///< For each block, the last of each component.
};

}  // namespace pavo::sim
