#include "training/cluster/simulator.h"

#include <cmath>
#include <queue>
#include <set>

namespace pavo::cluster {
namespace {

/// One replica. Its clock counts decode steps, and may stop between two.
class Engine {
 public:
  explicit Engine(const Replica& replica) : replica_(&replica) {}

  int running() const { return static_cast<int>(running_.size()); }
  double cache_share() const { return cached_ / replica_->cache_tokens; }

  /// When the next rollout ends, if nothing intervenes.
  double next_end() const {
    if (running_.empty()) return INFINITY;
    const double steps = std::max(0.0, running_.top().end - clock_);
    return time_ + steps * replica_->step(running(), cached_ + running() * steps / 2);
  }

  void start(double now, int64_t number, int prompt, int64_t length) {
    pause(now, replica_->prefill);
    const auto tokens = static_cast<double>(length);
    running_.push({clock_ + tokens, number, prompt + tokens});
    cached_ += prompt;
  }

  void pause(double now, double seconds) {
    advance(now);
    time_ += seconds;
  }

  void advance(double now) {
    if (now <= time_) return;
    // The steps grow longer as the cache fills: seconds = first * steps + growth * steps^2 / 2.
    const double first = replica_->step(running(), cached_);
    const double growth = replica_->context * running();
    const double seconds = now - time_;
    const double steps = 2 * seconds / (first + std::sqrt(first * first + 2 * growth * seconds));
    clock_ += steps;
    cached_ += running() * steps;
    time_ = now;
  }

  /// Returns the number of the rollout.
  int64_t finish() {
    const Running done = running_.top();
    running_.pop();
    cached_ = running_.empty() ? 0 : cached_ - done.tokens;
    return done.number;
  }

 private:
  struct Running {
    double end = 0;
    int64_t number = 0;
    double tokens = 0;
    bool operator<(const Running& other) const { return end > other.end; }
  };

  const Replica* replica_;
  std::priority_queue<Running> running_;
  double time_ = 0;  ///< It is ahead of the present during a pause.
  double clock_ = 0;
  double cached_ = 0;
};

class Simulator {
 public:
  Simulator(const Plan& plan, uint64_t seed)
      : plan_(plan),
        workload_(plan.problem.workload),
        teams_(plan.generators.teams),
        random_(seed),
        warm_up_(3 * (workload_.staleness + 1)),
        // Steps come in waves of staleness + 1, so whole waves are measured.
        steps_(warm_up_ + (workload_.staleness + 1) * std::max(4, 96 / (workload_.staleness + 1))),
        batches_(steps_ + workload_.staleness + 1),
        desks_(teams_.size()) {
    result_.teams.resize(teams_.size(), {Occupancy{}});
    for (int team = 0; team < static_cast<int>(teams_.size()); ++team) {
      for (int copy = 0; copy < teams_[team].count; ++copy) {
        members_.push_back({Engine(teams_[team].replica), team});
        enlist(static_cast<int>(members_.size()) - 1);
      }
    }
  }

  Simulation run() {
    while (version_ < steps_) {
      admit();
      for (Desk& desk : desks_) fill_slots(desk);
      start_training();
      const double trainer = trainer_event();
      if (ends_.empty() || trainer <= ends_.begin()->first) {
        now_ = trainer;
        advance_trainer();
      } else {
        now_ = ends_.begin()->first;
        finish(ends_.begin()->second);
      }
    }
    const double seconds = result_.steps.back().published - result_.steps[warm_up_ - 1].published;
    double tokens = 0;
    for (int step = warm_up_; step < steps_; ++step) tokens += batches_[step].work.tokens;
    tokens -= 1.0 * (steps_ - warm_up_) * workload_.batch * workload_.prompt;
    result_.tokens_per_second = tokens / seconds;
    result_.step_seconds = seconds / (steps_ - warm_up_);
    return std::move(result_);
  }

 private:
  struct Member {
    Engine engine;
    int team = 0;
    double end = 0;  ///< Its key in `ends_`.
  };

  struct Rollout {
    int64_t number = 0;
    int64_t length = 0;
  };

  /// Where a team's rollouts wait for a slot.
  struct Desk {
    double owed = 0;  ///< How far the team is behind its share.
    int running = 0;
    std::queue<Rollout> waiting;
    std::set<std::pair<int, int>> open;  ///< The members that have a free slot, emptiest first.
  };

  struct Batch {
    BatchWork work;
    int first_version = 0;
    int generated = 0;
    double rewarded = 0;
  };

  enum class Doing : uint8_t { Waiting, Training, Sending };

  void enlist(int number) {
    Member& member = members_[number];
    const Team& team = teams_[member.team];
    const int running = member.engine.running();
    member.end = member.engine.next_end();
    if (running > 0) ends_.emplace(member.end, number);
    if (running < team.replica.slots) desks_[member.team].open.emplace(running, number);
  }

  template <typename Change>
  void change(int number, const Change& apply) {
    Member& member = members_[number];
    ends_.erase({member.end, number});
    Desk& desk = desks_[member.team];
    desk.open.erase({member.engine.running(), number});
    member.engine.advance(now_);
    result_.peak_cache = std::max(result_.peak_cache, member.engine.cache_share());
    desk.running -= member.engine.running();
    apply(member.engine);
    desk.running += member.engine.running();
    enlist(number);
    std::vector<Occupancy>& history = result_.teams[member.team];
    if (version_ < steps_ - drawn_steps) history.clear();
    history.push_back({now_, desk.running});
  }

  void admit() {
    const int64_t limit = int64_t{workload_.staleness + version_ + 1} * workload_.batch;
    for (; admitted_ < limit; ++admitted_) {
      const int64_t length = workload_.lengths->draw(random_);
      const auto tokens = static_cast<double>(workload_.prompt + length);
      Batch& batch = batches_[admitted_ / workload_.batch];
      if (admitted_ % workload_.batch == 0) batch.first_version = version_;
      batch.work = {batch.work.tokens + tokens, batch.work.squares + tokens * tokens,
                    std::max(batch.work.longest, tokens)};
      for (size_t team = 0; team < teams_.size(); ++team)
        desks_[team].owed += plan_.generators.share(teams_[team]);
      Desk& desk = *std::ranges::max_element(desks_, {}, &Desk::owed);
      desk.owed -= 1;
      desk.waiting.push({admitted_, length});
    }
  }

  void fill_slots(Desk& desk) {
    for (; !desk.waiting.empty() && !desk.open.empty(); desk.waiting.pop()) {
      const Rollout& next = desk.waiting.front();
      change(desk.open.begin()->second, [&](Engine& engine) {
        engine.start(now_, next.number, workload_.prompt, next.length);
      });
    }
  }

  void finish(int member) {
    change(member, [&](Engine& engine) {
      Batch& batch = batches_[engine.finish() / workload_.batch];
      ++batch.generated;
      batch.rewarded = now_ + workload_.reward_seconds;
    });
  }

  void start_training() {
    const Batch& batch = batches_[version_];
    if (doing_ != Doing::Waiting || batch.generated < workload_.batch) return;
    const double start = std::max(now_, batch.rewarded);
    const double trained = start + step_seconds(plan_.problem, plan_.trainer, batch.work);
    result_.steps.push_back({start, trained, trained + plan_.transfer_seconds()});
    result_.greatest_staleness =
        std::max(result_.greatest_staleness, version_ - batch.first_version);
    doing_ = Doing::Training;
  }

  double trainer_event() const {
    if (doing_ == Doing::Waiting) return INFINITY;
    return doing_ == Doing::Training ? result_.steps.back().trained
                                     : result_.steps.back().published;
  }

  void advance_trainer() {
    if (doing_ == Doing::Sending) {
      ++version_;
      doing_ = Doing::Waiting;
      return;
    }
    for (int member = 0; member < static_cast<int>(members_.size()); ++member)
      change(member, [&](Engine& engine) { engine.pause(now_, plan_.transfer_seconds()); });
    doing_ = Doing::Sending;
  }

  const Plan& plan_;
  const Workload& workload_;
  const std::vector<Team>& teams_;
  Random random_;
  int warm_up_;
  int steps_;
  std::vector<Batch> batches_;
  std::vector<Desk> desks_;
  std::vector<Member> members_;
  std::set<std::pair<double, int>> ends_;
  double now_ = 0;
  int version_ = 0;
  int64_t admitted_ = 0;
  Doing doing_ = Doing::Waiting;
  Simulation result_;
};

}  // namespace

Simulation simulate(const Plan& plan, uint64_t seed) { return Simulator(plan, seed).run(); }

}  // namespace pavo::cluster
