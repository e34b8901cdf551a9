// Deadlock. Each role copy gets a symbolic position, and the question is whether all can be
// blocked.
//
// The positions need not be shown reachable. Calls only ever unblock others, so a run that finished
// would at some time be the first to pass one of the positions, and that one was not blocked.
//
// One item is enough, since pipes are balanced between items. One position a copy is enough: that
// of its slowest warp, which no barrier holds up, and whose calls are the last that others await.
#include <algorithm>

#include "ir/tile_queries.h"
#include "verify/analyses.h"
#include "verify/pipe_ends.h"
#include "verify/sums.h"
#include "verify/timeline.h"

namespace pavo::prover {

using namespace tile;

namespace {

/// A role copy in one block of the cluster.
struct Party {
  Actor actor;
  Exprs item;
  /// The end whose take it is blocked at, as an index into `pipe_ends`; past them if it has
  /// finished.
  Expr blocked_at;
  /// Its takes and gives so far, at the ends that it uses.
  std::map<Event, Expr> counts;
};

class ProgressChecker {
 public:
  explicit ProgressChecker(Session& session)
      : session_(session),
        kernel_(session.kernel()),
        symbols_(session.symbols()),
        timeline_(symbols_) {}

  void run() {
    std::vector<OpId> all = roles(kernel_);
    if (all.empty()) all.push_back(absent);
    for (const Exprs& item : blocks()) {
      for (const OpId role : all) add_parties(role, item);
    }
    Exprs unfinished;
    for (const Party& party : parties_) {
      for (size_t i = 0; i < ends_.size(); ++i) {
        conditions_.push_back(implies(equal(party.blocked_at, i), is_blocked(party, ends_[i])));
      }
      unfinished.push_back(party.blocked_at < ends_.size());
    }
    session_.prove({FindingKind::Deadlock, kernel_.pipes.front().span,
                    "the roles cannot all be waiting for one another",
                    symbols_.item_exists() && all_of(conditions_) && any_of(unfinished)});
  }

 private:
  /// Whether the variable has a say in which pipe calls are made. If not, one value stands for all.
  bool matters(const Expr& variable) {
    for (OpId id = 0; id < static_cast<OpId>(kernel_.ops.size()); ++id) {
      if (kernel_.op(id).as<PipeCall>() == nullptr) continue;
      // That the item exists is the same throughout a cluster.
      Expr reached = symbols_.reached(id);
      const Expr exists = symbols_.item_exists();
      for (const Expr& part :
           exists.kind() == Expr::Kind::And ? exists.operands() : Exprs{exists}) {
        if (!part.is_constant()) reached = substitute(reached, {{part, 1}});
      }
      if (contains(reached, variable)) return true;
    }
    return false;
  }

  /// The items of the blocks that multicasts tie together.
  std::vector<Exprs> blocks() {
    const Shape& cluster = kernel_.op(kernel_.grid).as<Grid>()->cluster;
    std::vector<Exprs> items = {symbols_.item()};
    for (int axis = 0; axis < static_cast<int>(cluster.size()); ++axis) {
      bool is_spanned = false;
      for (const PipeEnd end : pipe_ends(kernel_))
        is_spanned |= multicast_axis(kernel_, end.pipe) == axis;
      if (!is_spanned || !matters(symbols_.item()[axis])) continue;
      std::vector<Exprs> spread;
      for (const Exprs& item : items) {
        for (int64_t rank = 0; rank < cluster[axis]; ++rank) {
          spread.emplace_back(item)[axis] = item[axis] / cluster[axis] * cluster[axis] + rank;
        }
      }
      items = std::move(spread);
    }
    return items;
  }

  void add_parties(OpId role, const Exprs& item) {
    const Team team = team_of(kernel_, role);
    const bool apart = team.copies > 1 && !team.alternate && matters(symbols_.copy(role));
    for (int copy = 0; copy < (apart ? team.copies : 1); ++copy) {
      Party party{timeline_.own_actor(role), item,
                  symbols_.fresh("end", {0, static_cast<int64_t>(ends_.size())})};
      if (apart) party.actor.copy = copy;
      for (const PipeEnd end : ends_) {
        const std::vector<OpId> users = roles_at(kernel_, end);
        if (std::find(users.begin(), users.end(), role) == users.end()) continue;
        for (const Event event : {end.take(), end.give()})
          party.counts[event] = symbols_.fresh("count");
      }
      place(party);
      parties_.push_back(std::move(party));
    }
  }

  /// Puts the party at one of its takes, or at the end of the item.
  void place(const Party& party) {
    Exprs places;
    std::map<size_t, Exprs> held;
    const auto add = [&](size_t blocked_at, const Expr& reached,
                         const std::function<Expr(Event)>& count) {
      Exprs parts = {equal(party.blocked_at, blocked_at), reached};
      for (const auto& [event, variable] : party.counts)
        parts.push_back(equal(variable, count(event)));
      places.push_back(all_of(parts));
      for (size_t i = 0; i < ends_.size(); ++i)
        held[i].push_back(count(ends_[i].take()) - count(ends_[i].give()));
    };
    add(ends_.size(), 1, [&](Event event) { return timeline_.total(party.actor, 0, event); });
    for (size_t i = 0; i < ends_.size(); ++i) {
      for (const OpId op : operations_of(kernel_, ends_[i].take())) {
        if (role_of(kernel_, op) != party.actor.role) continue;
        const Point stop = timeline_.any_point(op, party.actor);
        add(i, timeline_.reached(stop), [&](Event event) { return timeline_.count(stop, event); });
      }
    }
    conditions_.push_back(substitute(any_of(places), replacing(symbols_.item(), party.item)));

    // This follows from the above, but saves trying each pair of places in a long kernel.
    for (size_t i = 0; i < ends_.size(); ++i) {
      int64_t most = 0;
      for (const Expr& slots : held[i]) most = std::max(most, slots.range().high);
      if (most == Interval::infinity || !party.counts.contains(ends_[i].take())) continue;
      conditions_.push_back(party.counts.at(ends_[i].take()) - party.counts.at(ends_[i].give()) <=
                            most);
    }
  }

  bool share_pipe(const Party& a, const Party& b, int pipe) const {
    for (int axis = 0; axis < static_cast<int>(a.item.size()); ++axis) {
      if (a.item[axis] != b.item[axis] && axis != multicast_axis(kernel_, pipe)) return false;
    }
    return true;
  }

  Expr is_blocked(const Party& party, PipeEnd end) const {
    if (!party.counts.contains(end.take())) return 0;
    const Expr awaited = party.counts.at(end.take()) - lead_of(kernel_, end);
    Exprs late;
    for (const Party& other : parties_) {
      const auto given = other.counts.find(end.other().give());
      if (given != other.counts.end() && share_pipe(party, other, end.pipe))
        late.push_back(given->second <= awaited);
    }
    return any_of(late);
  }

  Session& session_;
  const Kernel& kernel_;
  Symbols& symbols_;
  Timeline timeline_;
  std::vector<PipeEnd> ends_ = pipe_ends(kernel_);
  std::vector<Party> parties_;
  Exprs conditions_;
};

}  // namespace

void check_progress(Session& session) {
  if (!session.kernel().pipes.empty()) ProgressChecker(session).run();
}

}  // namespace pavo::prover
