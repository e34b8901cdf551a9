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
  /// The calls at which it may be blocked; `choice` picks one, or is past them if it has finished.
  std::vector<Point> stops;
  Expr choice;

  Expr is_finished() const { return choice >= stops.size(); }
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
    Exprs conditions = {symbols_.item_exists()};
    Exprs unfinished;
    OpId first_stop = absent;
    for (const Party& party : parties_) {
      for (size_t i = 0; i < party.stops.size(); ++i) {
        conditions.push_back(implies(equal(party.choice, i), is_blocked(party, party.stops[i])));
        if (first_stop == absent) first_stop = party.stops[i].at.op;
      }
      unfinished.push_back(!party.is_finished());
    }
    if (first_stop == absent) return;
    session_.prove({FindingKind::Deadlock, kernel_.op(first_stop).span,
                    "the roles cannot all be waiting for one another",
                    all_of(conditions) && any_of(unfinished)});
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
      Party party{timeline_.own_actor(role), item};
      if (apart) party.actor.copy = copy;
      for (const PipeEnd end : pipe_ends(kernel_)) {
        for (const OpId op : operations_of(kernel_, end.take())) {
          if (role_of(kernel_, op) == role)
            party.stops.push_back(timeline_.any_point(op, party.actor));
        }
      }
      party.choice = symbols_.fresh("stop", {0, static_cast<int64_t>(party.stops.size())});
      parties_.push_back(std::move(party));
    }
  }

  Expr in_block(const Party& party, const Expr& expr) const {
    return substitute(expr, replacing(symbols_.item(), party.item));
  }

  /// Whether the party has yet to make the event of this number.
  Expr is_short_of(const Party& party, Event event, const Expr& number) {
    const Expr total = in_block(party, timeline_.total(party.actor, 0, event));
    Exprs cases = {party.is_finished() && total <= number};
    for (size_t i = 0; i < party.stops.size(); ++i) {
      const Expr count = in_block(party, timeline_.count(party.stops[i], event));
      cases.push_back(equal(party.choice, i) && count <= number);
    }
    return any_of(cases);
  }

  bool share_pipe(const Party& a, const Party& b, int pipe) const {
    for (int axis = 0; axis < static_cast<int>(a.item.size()); ++axis) {
      if (a.item[axis] != b.item[axis] && axis != multicast_axis(kernel_, pipe)) return false;
    }
    return true;
  }

  Expr is_blocked(const Party& party, const Point& stop) {
    const PipeEnd end = end_of_slot(kernel_, kernel_.op(stop.at.op).results.at(0));
    const Expr awaited = in_block(party, timeline_.count(stop, end.take())) - lead_of(kernel_, end);
    const std::vector<OpId> givers = roles_at(kernel_, end.other());
    Exprs late;
    for (const Party& other : parties_) {
      if (std::find(givers.begin(), givers.end(), other.actor.role) == givers.end()) continue;
      if (share_pipe(party, other, end.pipe))
        late.push_back(is_short_of(other, end.other().give(), awaited));
    }
    return in_block(party, timeline_.reached(stop)) && any_of(late);
  }

  Session& session_;
  const Kernel& kernel_;
  Symbols& symbols_;
  Timeline timeline_;
  std::vector<Party> parties_;
};

}  // namespace

void check_progress(Session& session) {
  if (!session.kernel().pipes.empty()) ProgressChecker(session).run();
}

}  // namespace pavo::prover
