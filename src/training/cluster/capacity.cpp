#include "training/cluster/capacity.h"

#include <array>
#include <cmath>
#include <numeric>

#include "training/cluster/bisect.h"

namespace pavo::cluster {
namespace {

constexpr int cells = 12;
/// The queue and the load depend on each other, and settle in a few rounds.
constexpr int queue_rounds = 4;

/// The part of a burst that finds no free slot. It starts from step `first` to step `steps`.
struct Queue {
  double share = 0;
  double first = 0;
  double steps = 0;

  double start(double part) const { return first + part * (steps - first); }
};

/// One period of so many decode steps.
class Period {
 public:
  Period(const Workload& workload, const Replica& replica, double steps, Queue queue)
      : workload_(workload),
        lengths_(*workload.lengths),
        replica_(replica),
        steps_(steps),
        queue_(queue) {
    // The load falls fastest just after a burst, so the cells are narrowest there.
    const double busy = std::min(steps, static_cast<double>(lengths_.most()) + queue.steps);
    for (int place = 0; place < cells; ++place) {
      cells_[place].end =
          place + 1 < cells ? busy * std::pow((place + 1.0) / (cells - 1), 2) : steps;
    }
    add_cohort(1 - queue.share, 0);
    for (const double part : {0.25, 0.75}) add_cohort(queue.share / 2, queue.start(part));
  }

  /// The queue that a burst of `load` rollouts makes, behind those left from this period.
  Queue next_queue(double load) const {
    const double waiting = std::min(load, load * (1 + left_over_) - replica_.slots);
    if (waiting <= 0) return {};
    // The first slots come free as the shortest rollouts end, and later ones at the mean rate.
    const auto freed = [&](double turns) {
      const auto early = static_cast<double>(lengths_.exceeded_by(1 - std::min(turns, 0.5)));
      return std::min(steps_, early + std::max(0.0, turns - 0.5) * lengths_.mean());
    };
    const double turns = waiting / replica_.slots;
    const double last = freed(turns);
    return {waiting / load, std::max(0.0, 2 * freed(turns / 2) - last), last};
  }

  /// The time from a burst of `load` rollouts until so many decode steps are done.
  double seconds(double load, double steps) const {
    const double unstarted = steps <= queue_.first  ? queue_.share
                             : steps < queue_.steps ? queue_.share * (queue_.steps - steps) /
                                                          (queue_.steps - queue_.first)
                                                    : 0;
    double sum = load * (1 - unstarted) * replica_.prefill;
    double start = 0;
    for (const Cell& cell : cells_) {
      if (start >= steps) break;
      if (cell.end <= start) continue;
      const double scale = load / (cell.end - start);
      sum += (std::min(steps, cell.end) - start) *
             replica_.step(scale * cell.tokens, scale * cell.cached);
      start = cell.end;
    }
    return sum;
  }

  /// The time from a burst until its batch's last rollout ends, if that runs here.
  double latency(double load, double longest, double soonest) const {
    // Of k long rollouts in the queue, the last waits for k / (k + 1) of it.
    const double rivals = queue_.share * workload_.batch *
                          lengths_.survival(std::max(0.0, longest - queue_.start(0.5)));
    const double end = longest + queue_.steps * rivals / (rivals + 1);
    const double periods = std::floor(end / steps_);
    const double own_context = replica_.context * longest * (workload_.prompt + longest / 2);
    const double rest = end - periods * steps_;
    const double even = periods * seconds(load, steps_) + seconds(load, rest) + own_context;
    // A batch holds up the one before it, so versions bunch into waves, as fast as the trainer
    // makes them. The first of a wave meets more of the later bursts, and less of the last wave's.
    const double wave = (workload_.staleness + 1) * steps_;
    const auto met = [&](double start) {
      return work(load, end - start) + work(load, end + wave - start) - work(load, wave - start);
    };
    double more = 0;
    for (int burst = 1; burst <= workload_.staleness; ++burst) {
      const double early = end * burst * soonest / (even + more);
      if (early < burst * steps_) more += met(early) - met(burst * steps_);
    }
    // It cannot do worse than to find every slot in use.
    const double context = workload_.prompt + lengths_.mean_square() / (2 * lengths_.mean());
    const double prefills = replica_.slots * replica_.prefill / lengths_.mean();
    const double crowded = replica_.step(replica_.slots, replica_.slots * context) + prefills;
    return std::max(even, std::min(even + more, end * crowded + own_context));
  }

 private:
  /// Some decode steps, and their work if one rollout starts in each period.
  struct Cell {
    double end = 0;
    double tokens = 0;
    double cached = 0;
  };

  /// The seconds that one burst adds to its first so many decode steps.
  double work(double load, double steps) const {
    if (steps <= 0) return 0;
    const double running = std::min<double>(replica_.slots, load * (1 + left_over_));
    const double token = (replica_.step(running, 0) - replica_.step(0, 0)) / running;
    const double tokens = lengths_.tokens_until(steps);
    const double cached = tokens * workload_.prompt + lengths_.ages_until(steps);
    return load * (replica_.prefill + tokens * token + cached * replica_.context);
  }

  /// The share of every burst that starts `delay` steps late.
  void add_cohort(double share, double delay) {
    if (share == 0) return;
    for (double age = -delay; age < static_cast<double>(lengths_.most()); age += steps_) {
      left_over_ += share * lengths_.survival(age + steps_);
      double from = std::max(0.0, age);
      for (Cell& cell : cells_) {
        const double to = std::max(0.0, age + cell.end);
        const double tokens = lengths_.tokens_until(to) - lengths_.tokens_until(from);
        const double ages = lengths_.ages_until(to) - lengths_.ages_until(from);
        cell.tokens += share * tokens;
        cell.cached += share * (tokens * workload_.prompt + ages);
        from = to;
      }
    }
  }

  const Workload& workload_;
  const Lengths& lengths_;
  const Replica& replica_;
  double steps_;
  Queue queue_;
  double left_over_ = 0;  ///< Still running when the period ends.
  std::array<Cell, cells> cells_{};
};

/// Batches hold each other up, since they are trained on in order. So the longest rollout that
/// counts is that of this many.
double overlap(const Workload& workload) { return 1 + workload.staleness / 2.0; }

}  // namespace

Capacity::Capacity(const Workload& workload) : workload_(workload) {
  const double rivals = workload.batch * overlap(workload);
  const auto count = static_cast<int>(longest_.size());
  for (int place = 0; place < count; ++place)
    longest_[place] = workload.lengths->longest_of(rivals, (place + 0.5) / count);
  // The last slice has whatever is rare and very long, so it is stood for by its mean.
  const double others = std::accumulate(longest_.begin(), longest_.end() - 1, 0.0);
  longest_.back() = std::clamp(count * workload.lengths->longest_of(rivals) - others,
                               longest_.back(), static_cast<double>(workload.lengths->most()));
}

Capacity::Load Capacity::of(const Replica& replica, Pace pace) const {
  // The fewer decode steps fill a period, the more rollouts are in each.
  const auto load_at = [&](double steps) -> std::optional<Load> {
    const double saturation = replica.slots * steps / workload_.lengths->mean();
    Queue queue;
    for (int round = 1;; ++round) {
      const Period period(workload_, replica, steps, queue);
      const auto overruns = [&](double load) { return period.seconds(load, steps) > pace.period; };
      const double load = least_where(0, saturation, overruns);
      queue = period.next_queue(load);
      if (queue.share > 0 && round < queue_rounds) continue;
      if (load == saturation) return std::nullopt;
      // A rollout that just misses a burst is far quicker than one that meets it, so the latency of
      // the mean length is not the mean latency.
      double lateness = 0;
      double stall = 0;
      for (const double longest : longest_) {
        const double late = period.latency(load, longest, pace.soonest) - pace.deadline;
        lateness += late;
        stall += std::max(0.0, late) / static_cast<double>(longest_.size());
      }
      // A late batch stalls the trainer, which can make that up only in the time that it has spare.
      if (lateness > 0 || stall > overlap(workload_) * (pace.period - pace.soonest))
        return std::nullopt;
      return Load{load, load > 0.95 * saturation};
    }
  };
  const double most = pace.period / replica.step(0, 0);
  const double fewest = longest_.front() / std::ceil(pace.deadline / pace.period);
  if (pace.deadline <= 0 || fewest >= most) return {};
  const auto is_feasible = [&](double steps) { return load_at(steps).has_value(); };
  return load_at(least_where(fewest, most, is_feasible)).value_or(Load{});
}

}  // namespace pavo::cluster
