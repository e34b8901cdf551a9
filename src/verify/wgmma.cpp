// The registers of a wgmma in flight. Its result may only go on as an accumulator, through any
// loops and conditions, and the registers of its left factor may not be given a new value.
#include <algorithm>
#include <set>

#include "ir/tile_queries.h"
#include "verify/analyses.h"
#include "verify/timeline.h"

namespace pavo::prover {

using namespace tile;

namespace {

constexpr Event issue{Event::Kind::Wgmma};
constexpr int no_group = -1;

size_t position_in(const Values& values, ValueId value) {
  return std::find(values.begin(), values.end(), value) - values.begin();
}

class WgmmaChecker {
 public:
  explicit WgmmaChecker(Session& session)
      : session_(session),
        kernel_(session.kernel()),
        symbols_(session.symbols()),
        timeline_(symbols_) {}

  void run() {
    find_results();
    for (OpId id = 0; id < static_cast<OpId>(kernel_.ops.size()); ++id) {
      const Op& op = kernel_.op(id);
      if (op.as<For>() != nullptr) continue;
      const auto* wgmma = op.as<Wgmma>();
      const auto* left = wgmma != nullptr ? std::get_if<ValueId>(&wgmma->left) : nullptr;
      for (const ValueId value : operands(op)) {
        if (!results_.contains(value)) continue;
        const bool accumulates = wgmma != nullptr && value == wgmma->accumulator;
        if (!accumulates || is_needed_after(value, id)) check_result_use(id, value);
      }
      if (left != nullptr) check_factor(id, *left);
    }
  }

 private:
  /// The values that may be a wgmma's result under another name.
  void find_results() {
    for (size_t known = SIZE_MAX; known != results_.size();) {
      known = results_.size();
      for (const Op& op : kernel_.ops) {
        if (op.as<Wgmma>() != nullptr) results_.insert(op.results.at(0));
        const auto* loop = op.as<For>();
        for (const Region& region : op.regions) {
          for (size_t i = 0; i < region.yields.size(); ++i) {
            const bool starts_so = loop != nullptr && results_.contains(loop->initial[i]);
            if (!starts_so && !results_.contains(region.yields[i])) continue;
            results_.insert(op.results.at(i));
            if (loop != nullptr) results_.insert(region.arguments.at(i + 1));
          }
        }
      }
    }
  }

  /// Whether the value outlives its use by `user`, which must then work on a copy of it.
  bool is_needed_after(ValueId value, OpId user) const {
    const OpId definer = kernel_.value(value).definer;
    const auto has = [&](const Values& values) {
      return position_in(values, value) < values.size();
    };
    const auto uses = [&](OpId outer) {
      for (OpId id = outer;
           id < static_cast<OpId>(kernel_.ops.size()) && encloses(kernel_, outer, id); ++id) {
        const Op& op = kernel_.op(id);
        const auto yields = [&](const Region& region) { return has(region.yields); };
        if (has(operands(op)) || std::any_of(op.regions.begin(), op.regions.end(), yields))
          return true;
      }
      return false;
    };
    for (OpId at = user;; at = kernel_.op(at).parent) {
      const Op& parent = kernel_.op(kernel_.op(at).parent);
      for (const Region& region : parent.regions) {
        const auto here = std::find(region.ops.begin(), region.ops.end(), at);
        if (here == region.ops.end()) continue;
        if (has(region.yields) || std::any_of(here + 1, region.ops.end(), uses)) return true;
        if (has(region.arguments) || std::find(region.ops.begin(), here, definer) != here)
          return false;
      }
      if (parent.as<For>() != nullptr) return true;
    }
  }

  /// The number of the group that produced a value, or a larger one, at the moment of its definer.
  Expr group_of(ValueId value) {
    if (!results_.contains(value)) return no_group;
    const OpId id = kernel_.value(value).definer;
    const Op& op = kernel_.op(id);
    if (op.as<Wgmma>() != nullptr) return timeline_.count(timeline_.own_point(id), issue);
    if (const auto found = groups_.find(value); found != groups_.end()) return found->second;
    const size_t position = position_in(op.results, value);
    Expr group;
    if (const auto* branch = op.as<If>()) {
      const Expr then = group_of(op.regions[0].yields.at(position));
      const Expr otherwise = group_of(op.regions[1].yields.at(position));
      group = select(symbols_.operand(id, branch->condition), then, otherwise);
    } else if (position < op.results.size()) {
      group = carried_group(id, position, symbols_.trips(id));
    } else {
      // Where a trip may pass the value on untouched, it is at worst the newest group so far.
      const std::vector<OpId>& body = op.regions[0].ops;
      groups_[value] =
          timeline_.count(timeline_.own_point(body.empty() ? id : body.front()), issue) - 1;
      group = carried_group(id, position_in(op.regions[0].arguments, value) - 1, symbols_.trip(id));
    }
    return groups_[value] = group;
  }

  Expr carried_group(OpId loop, size_t position, const Expr& trips) {
    const Op& op = kernel_.op(loop);
    const Expr initial = group_of(op.as<For>()->initial.at(position));
    const ValueId yield = op.regions[0].yields.at(position);
    if (yield == op.regions[0].arguments.at(position + 1)) return initial;
    const Expr yielded = group_of(yield);
    return select(trips <= 0, initial, substitute(yielded, {{symbols_.trip(loop), trips - 1}}));
  }

  void check_result_use(OpId user, ValueId value) {
    const Expr group = group_of(value);
    session_.prove({FindingKind::AsyncUse, kernel_.op(user).span,
                    "the wgmma whose result is used here has been waited for",
                    symbols_.reached(user) &&
                        !timeline_.is_retired(Queue::Wgmma, group, timeline_.own_point(user))});
  }

  /// To its author, assigning to a factor's variable writes the factor's registers.
  std::vector<OpId> reassignments(OpId wgmma, ValueId factor) const {
    const Value& old = kernel_.value(factor);
    const OpId drain = timeline_.next_drain(Queue::Wgmma, wgmma);
    std::vector<OpId> found;
    for (const Value& value : kernel_.values) {
      if (old.name.empty() || value.name != old.name || value.shape != old.shape ||
          value.dtype != old.dtype)
        continue;
      const Op& op = kernel_.op(value.definer);
      const bool is_in_reach = value.definer > wgmma && (drain == absent || value.definer < drain);
      if (is_in_reach && op.regions.empty() &&
          role_of(kernel_, value.definer) == role_of(kernel_, wgmma)) {
        found.push_back(value.definer);
      }
    }
    return found;
  }

  void check_factor(OpId wgmma, ValueId value) {
    const OpId definer = kernel_.value(value).definer;
    const Op& op = kernel_.op(definer);
    if (op.as<Constant>() != nullptr) return;
    if (const auto* rearrange = op.as<Rearrange>()) check_factor(wgmma, rearrange->operand);

    const Point start = timeline_.own_point(wgmma);
    const Expr group = timeline_.count(start, issue);
    const auto prove_retired = [&](const Point& point, const Expr& condition) {
      if (condition.is_false()) return;
      Obligation obligation{FindingKind::AsyncUse, kernel_.op(wgmma).span,
                            "this wgmma finishes before its left factor gets a new value",
                            symbols_.reached(wgmma) && condition &&
                                !timeline_.is_retired(Queue::Wgmma, group, point)};
      if (point.turn > 0) obligation.items = {{timeline_.item(0), timeline_.item(1)}};
      session_.prove(std::move(obligation));
    };

    for (const OpId assignment : reassignments(wgmma, value)) {
      const Point point = timeline_.any_point(assignment, start.actor);
      prove_retired(point, timeline_.reached(point) && timeline_.precedes(start, point));
    }
    if (op.as<For>() != nullptr && encloses(kernel_, definer, wgmma)) {
      Point end_of_trip = timeline_.own_point(op.regions[0].ops.back());
      end_of_trip.after = true;
      return prove_retired(end_of_trip, 1);
    }
    const Point again = timeline_.any_point(definer, start.actor);
    prove_retired(again, timeline_.reached(again) && timeline_.precedes(start, again));
    if (!timeline_.is_persistent()) return;
    const Point next_item = timeline_.any_point(definer, start.actor, 1);
    prove_retired(next_item, timeline_.reached(next_item) && timeline_.turns_follow());
  }

  Session& session_;
  const Kernel& kernel_;
  Symbols& symbols_;
  Timeline timeline_;
  std::set<ValueId> results_;
  std::map<ValueId, Expr> groups_;
};

}  // namespace

void check_wgmma_registers(Session& session) { WgmmaChecker(session).run(); }

}  // namespace pavo::prover
