#include "sim/check/phases.h"

#include <utility>

#include "base/text.h"

namespace pavo::sim {
namespace {

const char* hint(const Run& run, OpId op) {
  const auto* load = run.op_as<tile::TmaLoad>(op);
  if (run.op_as<tile::BarrierCall>(op) != nullptr ||
      (load != nullptr && load->barrier.array != absent)) {
    return "every phase of an mbarrier must be waited for, by all who use it, before the next can "
           "end: a second barrier in the other direction ensures that";
  }
  return "the compiler manages this mbarrier: unless the blocks or roles use a pipe unevenly, this "
         "is a bug in Pavo";
}

}  // namespace

void Phases::begin_cluster() {
  const int blocks = run_.program.launch.cluster;
  mbarriers_.assign(static_cast<size_t>(run_.mbarriers_per_block()) * blocks, Mbarrier{});
  named_.clear();
  at_exit_.assign(blocks, clocks_.fresh());
  inbound_.assign(blocks, std::vector<Event>(mbarriers_.empty() ? 0 : clocks_.width()));
}

void Phases::exit(const Warp& warp) {
  if (!mbarriers_.empty()) clocks_.publish(warp, all_lanes, at_exit_[warp.rank]);
}

void Phases::end_cluster() const {
  for (size_t rank = 0; rank < inbound_.size(); ++rank) {
    for (const Event& event : inbound_[rank]) {
      if (at_exit_[rank][event.component] >= event.epoch) continue;
      run_.fail(
          Place{event.op, static_cast<int>(rank)},
          {FindingKind::AsyncUse,
           text("block {} of the cluster can exit before this has reached its shared memory", rank),
           hint(run_, event.op)});
    }
  }
}

void Phases::fail(const Warp& warp, const std::string& message, OpId other) const {
  Problem problem{FindingKind::Race, message, hint(run_, warp.origin)};
  if (other != absent) problem.trail.push_back({run_.span(other), "this is the wait"});
  run_.fail(warp, std::move(problem));
}

void Phases::initialise(const Warp& warp, int lane, int mbarrier) {
  mbarriers_[mbarrier] = {
      .initialisation = {Clocks::thread_component(warp.number, lane), clocks_.epoch(warp)},
      .arriving = clocks_.fresh(),
      .released = clocks_.fresh()};
}

void Phases::publish_initialisation(const Warp& warp) {
  for (Mbarrier& mbarrier : mbarriers_) {
    const int thread = mbarrier.initialisation.component;
    mbarrier.published |= mbarrier.initialisation.epoch != 0 && thread / warp_size == warp.number &&
                          has_lane(warp.active, thread % warp_size);
  }
}

void Phases::check_initialised(const Warp& warp, int lane, int index) const {
  const Mbarrier& mbarrier = mbarriers_[index];
  const Event& event = mbarrier.initialisation;
  if (event.component != Clocks::thread_component(warp.number, lane) &&
      clocks_.known(warp, lane, Domain::Hardware)[event.component] < event.epoch) {
    fail(warp, text("{} can be used before it is set up", run_.mbarrier_name(index)));
  }
  if (index / run_.mbarriers_per_block() != warp.rank && !mbarrier.published) {
    fail(warp, text("no fence has shown the cluster that {} is set up", run_.mbarrier_name(index)));
  }
}

void Phases::signal(const Warp& warp, LaneMask lanes, int index, bool releasing) {
  Mbarrier& mbarrier = mbarriers_[index];
  const int component = clocks_.mbarrier_component(index);
  const int rank = index / run_.mbarriers_per_block();
  for_each_bit(lanes, [&](int lane) {
    check_initialised(warp, lane, index);
    if (clocks_.known(warp, lane, Domain::Hardware)[component] < mbarrier.completed) {
      fail(warp, text("this can count towards phase {} or {} of {}, depending on timing",
                      mbarrier.completed - 1, mbarrier.completed, run_.mbarrier_name(index)));
    }
    if (rank == warp.rank) return;
    const int thread = Clocks::thread_component(warp.number, lane);
    inbound_[rank][thread] = {thread, clocks_.epoch(warp), warp.origin};
  });
  if (releasing) clocks_.publish(warp, lanes, mbarrier.arriving);
}

void Phases::expect_delivery(const Warp& warp, int index) {
  const int component = clocks_.mbarrier_component(index);
  inbound_[index / run_.mbarriers_per_block()][component] = {component, completed(index) + 1,
                                                             warp.origin};
}

void Phases::complete(const Warp& warp, int index) {
  Mbarrier& mbarrier = mbarriers_[index];
  for (const Event& wait : mbarrier.waits) {
    if (mbarrier.arriving[wait.component] >= wait.epoch) continue;
    fail(warp,
         text("phase {} of {} can end while thread {} has yet to see the one before",
              mbarrier.completed, run_.mbarrier_name(index),
              wait.component % run_.program.launch.threads),
         wait.op);
  }
  mbarrier.waits.clear();
  ++mbarrier.completed;
  for (const Domain domain : {Domain::Hardware, Domain::Language}) {
    const size_t first = static_cast<size_t>(domain) * clocks_.width();
    mbarrier.arriving[first + clocks_.mbarrier_component(index)] = mbarrier.completed;
  }
  mbarrier.released = mbarrier.arriving;
}

void Phases::arrive_at_named(const Warp& warp, int gate, bool last) {
  Rounds& rounds = named_[gate];
  const int thread = Clocks::thread_component(warp.number, 0);
  const auto confuse = [&](const Event& other) {
    run_.fail(warp,
              {FindingKind::Race,
               "which round of its named barrier this arrival counts towards depends on timing",
               "no warp may arrive again until the round is over: make it wait on a second "
               "barrier, and give each barrier exactly the threads that it counts",
               {{run_.span(other.op),
                 text("nothing orders it after the round in which thread {} arrives here",
                      other.component % run_.program.launch.threads)}}});
  };
  for (const Event& event : rounds.previous) {
    const Epoch known = clocks_.known(warp, 0, Domain::Hardware)[event.component];
    if (event.component != thread && known < event.epoch) confuse(event);
  }
  for (const Event& event : rounds.present) {
    if (event.component == thread) confuse(event);
  }
  rounds.present.push_back({thread, clocks_.epoch(warp), warp.origin});
  if (last) rounds.previous = std::exchange(rounds.present, {});
}

void Phases::pass(const Warp& warp, LaneMask lanes, int index) {
  Mbarrier& mbarrier = mbarriers_[index];
  const int component = clocks_.mbarrier_component(index);
  for_each_bit(lanes, [&](int lane) {
    check_initialised(warp, lane, index);
    if (clocks_.known(warp, lane, Domain::Hardware)[component] + 1 < mbarrier.completed) {
      fail(warp, text("this wait for phase {} of {} can pass two phases early",
                      mbarrier.completed - 1, run_.mbarrier_name(index)));
    }
    mbarrier.waits.push_back(
        {Clocks::thread_component(warp.number, lane), clocks_.epoch(warp), warp.origin});
  });
  clocks_.acquire(warp, lanes, mbarrier.released);
}

}  // namespace pavo::sim
