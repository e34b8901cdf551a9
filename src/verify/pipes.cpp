// The pipe protocol. Slots are numbered within an item in the order in which they are taken, so an
// end holds the slots from its count of gives up to its count of takes.
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/analyses.h"
#include "verify/ordering.h"

namespace pavo::prover {

using namespace tile;

namespace {

const char* take_name(PipeEnd end) { return end.produces ? "acquire" : "wait"; }
const char* give_name(PipeEnd end) { return end.produces ? "commit" : "release"; }

class PipeChecker {
 public:
  explicit PipeChecker(Session& session)
      : session_(session),
        kernel_(session.kernel()),
        symbols_(session.symbols()),
        timeline_(symbols_) {}

  void run() {
    for (const PipeEnd end : pipe_ends(kernel_)) {
      for (const OpId give : operations_of(kernel_, end.give())) check_holds_a_slot(end, give);
    }
    for (const MemoryAccess& access : memory_accesses(symbols_)) {
      if (access.memory.slot == absent) continue;
      check_slot_is_held(access);
      check_finishes_in_time(access);
    }
    for (const PipeEnd end : pipe_ends(kernel_)) {
      for (const OpId role : roles_at(kernel_, end)) check_balance(end, role);
    }
    for (OpId id = 0; id < static_cast<OpId>(kernel_.ops.size()); ++id) {
      const auto* load = kernel_.op(id).as<TmaLoad>();
      if (load != nullptr && load->multicast != absent && load->target.memory.slot != absent)
        check_multicast(id, *load);
    }
  }

 private:
  const std::string& name(PipeEnd end) const { return kernel_.pipes.at(end.pipe).name; }

  Expr number_of(ValueId slot) {
    return slot_number(timeline_, timeline_.own_point(kernel_.value(slot).definer), slot);
  }

  void check_holds_a_slot(PipeEnd end, OpId give) {
    const Point point = timeline_.own_point(give);
    const Expr given = timeline_.count(point, end.give());
    session_.prove({FindingKind::AsyncUse, kernel_.op(give).span,
                    text("a slot of `{}` is held at this `{}()`", name(end), give_name(end)),
                    symbols_.reached(give) && given >= timeline_.count(point, end.take())});
  }

  void check_slot_is_held(const MemoryAccess& access) {
    const PipeEnd end = end_of_slot(kernel_, access.memory.slot);
    const Expr given = timeline_.count(timeline_.own_point(access.op), end.give());
    session_.prove({FindingKind::AsyncUse, kernel_.op(access.op).span,
                    text("this slot of `{}` is still held", name(end)),
                    symbols_.reached(access.op) && number_of(access.memory.slot) < given});
  }

  /// A commit covers the copies into its slot. Everything else must have been waited for.
  void check_finishes_in_time(const MemoryAccess& access) {
    const PipeEnd end = end_of_slot(kernel_, access.memory.slot);
    const std::optional<Queue> queue = queue_of(access.unit);
    if (!queue || (end.produces && queue == Queue::Copy)) return;
    const Point issue = timeline_.own_point(access.op);
    const Expr group = timeline_.count(issue, group_event(*queue));
    const Expr number = number_of(access.memory.slot);
    // Only a give between the instruction and the next full wait can be too early.
    const OpId drain = timeline_.next_drain(*queue, access.op);
    const std::vector<OpId> loops = enclosing_loops(kernel_, access.op);
    const auto may_be_early = [&](OpId give) {
      const OpId earliest = loops.empty() ? access.op : loops.front();
      return give > earliest && (drain == absent || give < drain);
    };
    for (const OpId give : operations_of(kernel_, end.give())) {
      if (role_of(kernel_, give) != issue.actor.role || !may_be_early(give)) continue;
      const Point point = timeline_.any_point(give, issue.actor);
      const Expr gives_it =
          timeline_.reached(point) && equal(timeline_.count(point, end.give()), number);
      if (gives_it.is_false()) continue;
      session_.prove(
          {FindingKind::AsyncUse, kernel_.op(give).span,
           text("the instruction at line {} has finished with the slot of this `{}()`",
                kernel_.op(access.op).span.line, give_name(end)),
           symbols_.reached(access.op) && gives_it && !timeline_.is_retired(*queue, group, point)});
    }
  }

  Span last_call(PipeEnd end, OpId role) const {
    OpId last = absent;
    for (const Event event : {end.take(), end.give()}) {
      for (const OpId op : operations_of(kernel_, event)) {
        if (role_of(kernel_, op) == role) last = std::max(last, op);
      }
    }
    return kernel_.op(last).span;
  }

  void check_balance(PipeEnd end, OpId role) {
    const Actor actor = timeline_.own_actor(role);
    const Expr taken = timeline_.total(actor, 0, end.take());
    const auto prove_equal = [&](const Expr& count, std::string claim) {
      session_.prove({FindingKind::Deadlock, last_call(end, role), std::move(claim),
                      symbols_.item_exists() && !equal(taken, count)});
    };
    prove_equal(timeline_.total(actor, 0, end.give()),
                text("each item has one `{}()` of `{}` for each `{}()`", give_name(end), name(end),
                     take_name(end)));

    const std::vector<OpId> others = roles_at(kernel_, end.other());
    const std::string matched = text("each item has as many waits as commits on `{}`", name(end));
    if (others.empty()) prove_equal(0, matched);
    if (end.produces) return;
    for (const OpId other : others) {
      prove_equal(timeline_.total(timeline_.any_actor(other), 0, end.other().give()), matched);
    }
  }

  /// Each partner fetches a share of the box for all, so all must make the same call on one slot.
  void check_multicast(OpId id, const TmaLoad& load) {
    const Span& span = kernel_.op(id).span;
    const PipeEnd end = end_of_slot(kernel_, load.target.memory.slot);
    if (load.multicast != multicast_axis(kernel_, end.pipe)) {
      return session_.undecided(FindingKind::Deadlock, span,
                                "multicasts into one pipe along different axes are not analysed");
    }
    const int64_t size = kernel_.op(kernel_.grid).as<Grid>()->cluster.at(load.multicast);
    const Expr& own = symbols_.item().at(load.multicast);
    const Moment partner{id, {{own, own / size * size + symbols_.fresh("partner", {0, size - 1})}}};

    const Expr commits = timeline_.total(timeline_.own_actor(role_of(kernel_, id)), 0, end.give());
    const Expr exists = symbols_.item_exists();
    const bool skips = std::any_of(kernel_.ops.begin(), kernel_.ops.end(),
                                   [](const Op& op) { return op.as<Skip>() != nullptr; });
    session_.prove(
        {FindingKind::Deadlock, span,
         text("the blocks of a cluster commit `{}` equally often", name(end)),
         exists && !((skips ? partner(exists) : 1) && equal(commits, partner(commits)))});

    Exprs place = {number_of(load.target.memory.slot)};
    for (const ValueId origin : load.target.origin) place.push_back(symbols_.operand(id, origin));
    const Expr reached = symbols_.reached(id);
    session_.prove({FindingKind::Deadlock, span,
                    "every block of the cluster makes this multicast, into the same place",
                    reached && !(partner(reached) && all_equal(place, partner(place)))});
  }

  Session& session_;
  const Kernel& kernel_;
  Symbols& symbols_;
  Timeline timeline_;
};

}  // namespace

void check_pipes(Session& session) {
  if (!session.kernel().pipes.empty()) PipeChecker(session).run();
}

}  // namespace pavo::prover
