#include "verify/data/writers.h"

#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/counts.h"
#include "verify/data/inverse.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

using tile::absent;
using tile::OpId;
using Writes = std::vector<const Access*>;

bool is_within(const tile::Kernel& kernel, OpId op, OpId ancestor) {
  while (op > ancestor) op = kernel.op(op).parent;
  return op == ancestor;
}

/// Which executions of a write to look among.
struct Window {
  /// How many of the outermost loops are on the same trip as the read.
  size_t shared_loops = 0;
  /// The next loop is on an earlier trip than the read.
  bool earlier_trip = false;
  bool any_copy = false;
  /// Only what another role wrote before a commit that the read has waited for.
  bool handed_over = false;
};

/// The executions of a write in a window, over new variables.
struct Candidates {
  Binders unknowns;
  Assignment renaming;
  Exprs address;
  Expr happens;
  Expr hits;
};

class Search {
 public:
  Search(const Scope& anywhere, const Access& read)
      : symbols_(anywhere.symbols()),
        kernel_(symbols_.kernel()),
        read_(read),
        address_(address_of(read)),
        unmet_(anywhere.given(symbols_.reached(read.op) && read.mask)) {}

  Writers run(const Graph& graph) {
    Writes own;
    Writes produced;
    for (const Access& write : graph.writes()) {
      if (!same_memory(write.memory, read_.memory)) continue;
      if (is_waited_for(read_) != is_waited_for(write)) {
        if (is_waited_for(read_)) produced.push_back(&write);
        continue;
      }
      if (is_handed_over(write)) {
        produced.push_back(&write);
        continue;
      }
      require_own(write);
      if (role_of(write) == role_of(read_)) own.push_back(&write);
    }
    // Nothing here says which of two roles wrote last, unless the later waited for a slot.
    const bool mixed = read_.memory.slot == absent &&
                       std::any_of(produced.begin(), produced.end(), [&](const Access* write) {
                         return !own.empty() || role_of(*write) != role_of(*produced[0]);
                       });
    if (mixed) {
      for (const Access* write : produced) require_own(*write);
      produced.clear();
    }
    walk_back(own);
    look_among(produced, {.any_copy = true, .handed_over = read_.memory.slot == absent});
    return found_;
  }

 private:
  OpId role_of(const Access& access) const { return tile::role_of(kernel_, access.op); }

  const tile::PipeCall* slot_call(const Access& access) const {
    if (access.memory.slot == absent) return nullptr;
    return kernel_.definer(access.memory.slot).as<tile::PipeCall>();
  }

  bool is_waited_for(const Access& access) const {
    const tile::PipeCall* call = slot_call(access);
    return call != nullptr && call->action == tile::PipeAction::Wait;
  }

  /// The index, and for a pipe's buffer the number of the slot within the item.
  Exprs address_of(const Access& access) const {
    Exprs address = access.index;
    if (const tile::PipeCall* call = slot_call(access)) {
      const Event event{is_waited_for(access) ? Event::Kind::Wait : Event::Kind::Acquire,
                        call->pipe};
      address.push_back(count_before(symbols_, kernel_.value(access.memory.slot).definer, event));
    }
    return address;
  }

  /// Whether the write is in a role whose only link to others is that it produces for the read's.
  bool is_handed_over(const Access& write) const {
    if (write.memory.slot != absent || role_of(write) == role_of(read_)) return false;
    const std::vector<int> pipes = pipes_produced_by(role_of(write));
    for (OpId id = 0; id < static_cast<OpId>(kernel_.ops.size()); ++id) {
      const auto* call = kernel_.op(id).as<tile::PipeCall>();
      if (call == nullptr || call->action != tile::PipeAction::Wait) continue;
      const OpId consumer = tile::role_of(kernel_, id);
      const bool is_fed = std::find(pipes.begin(), pipes.end(), call->pipe) != pipes.end();
      if (consumer == role_of(write) || (is_fed && consumer != role_of(read_))) return false;
    }
    return !pipes.empty() && kernel_.barriers.empty() && instances_of(symbols_, write).copy.empty();
  }

  std::vector<int> pipes_produced_by(OpId role) const {
    std::vector<int> pipes;
    for (int pipe = 0; pipe < static_cast<int>(kernel_.pipes.size()); ++pipe) {
      const std::vector<OpId> commits = operations_of(kernel_, {Event::Kind::Commit, pipe});
      if (!commits.empty() && tile::role_of(kernel_, commits[0]) == role) pipes.push_back(pipe);
    }
    return pipes;
  }

  /// Whether the read has waited for a commit that follows the write.
  Expr has_arrived(const Access& write, const Assignment& instance) const {
    Exprs links;
    for (const int pipe : pipes_produced_by(role_of(write))) {
      const Expr commits = count_before(symbols_, write.op, {Event::Kind::Commit, pipe});
      links.push_back(substitute(commits, instance) <
                      count_before(symbols_, read_.op, {Event::Kind::Wait, pipe}));
    }
    return any_of(links);
  }

  /// Whether the write has waited for a commit that follows the read.
  Expr follows_read(const Access& write, const Assignment& instance) const {
    if (role_of(write) == role_of(read_)) return 0;
    Exprs links;
    for (const int pipe : pipes_produced_by(role_of(read_))) {
      const Expr waits = count_before(symbols_, write.op, {Event::Kind::Wait, pipe});
      links.push_back(count_before(symbols_, read_.op, {Event::Kind::Commit, pipe}) <
                      substitute(waits, instance));
    }
    return any_of(links);
  }

  /// Program order says nothing of other roles and copies, so they must write elsewhere, or later.
  void require_own(const Access& write) const {
    const OpId role = role_of(write);
    const Binders copy = instances_of(symbols_, write).copy;
    const bool same_role = role == role_of(read_);
    if (same_role && copy.empty()) return;
    const Candidates others = candidates(write, {.any_copy = true});
    const Expr foreign =
        same_role ? !equal(copy[0].variable, others.renaming.at(copy[0].variable)) : 1;
    if (unmet_.never(others.hits && foreign && !follows_read(write, others.renaming))) return;
    throw Unsupported{kernel_.op(read_.op).span,
                      text("`{}` is read here, and written at line {} by another role or copy; "
                           "pass the data through a pipe",
                           tile::name_of(kernel_, read_.memory), kernel_.op(write.op).span.line)};
  }

  /// Goes through the writes from the latest to the earliest: those before the read in its region,
  /// then those of the loop's earlier trips, and so on outwards.
  void walk_back(const Writes& writes) {
    const auto within = [&](OpId ancestor) {
      Writes inside = writes;
      std::erase_if(inside, [&](const Access* x) { return !is_within(kernel_, x->op, ancestor); });
      return inside;
    };
    if (writes.empty()) return;
    for (OpId at = read_.op; at != kernel_.grid && at != absent; at = kernel_.op(at).parent) {
      const OpId parent = kernel_.op(at).parent;
      if (parent == absent) break;
      const size_t loops = enclosing_loops(kernel_, at).size();
      for (const tile::Region& region : kernel_.op(parent).regions) {
        auto sibling = std::find(region.ops.rbegin(), region.ops.rend(), at);
        if (sibling == region.ops.rend()) continue;
        while (++sibling != region.ops.rend() && !found_.complete) {
          look_among(within(*sibling), {.shared_loops = loops});
        }
      }
      if (kernel_.op(parent).as<tile::For>() != nullptr) {
        look_among(within(parent), {.shared_loops = loops - 1, .earlier_trip = true});
      }
    }
  }

  Candidates candidates(const Access& write, const Window& window) const {
    const Instances instances = instances_of(symbols_, write);
    Binders free = window.any_copy ? instances.copy : Binders{};
    const size_t first_trip = free.size();
    free.insert(free.end(), instances.trips.begin() + static_cast<ptrdiff_t>(window.shared_loops),
                instances.trips.end());
    free.insert(free.end(), instances.lanes.begin(), instances.lanes.end());

    Candidates result{.renaming = rename(symbols_, variables_of(free))};
    result.unknowns = substitute(free, result.renaming);
    if (window.earlier_trip) result.unknowns[first_trip].stop = free[first_trip].variable;
    result.address = substitute(address_of(write), result.renaming);
    result.happens = substitute(symbols_.reached(write.op) && write.mask, result.renaming);
    result.hits =
        result.happens && in_bounds(result.unknowns) && all_equal(result.address, address_);
    if (window.handed_over) result.hits = result.hits && has_arrived(write, result.renaming);
    return result;
  }

  /// The execution at which the candidates' unknowns have these values.
  static Writer writer_at(const Access& write, const Candidates& among, const Assignment& values) {
    Writer writer{&write, in_bounds(among.unknowns, values) && substitute(among.hits, values)};
    for (const auto& [variable, unknown] : among.renaming) {
      writer.instance.emplace(variable, values.at(unknown));
    }
    return writer;
  }

  Expr precedes(const Writer& first, const Writer& second) const {
    if (role_of(*first.write) != role_of(*second.write)) return 0;
    return prover::precedes(symbols_, {first.write->op, first.instance},
                            {second.write->op, second.instance});
  }

  Assignment guess_latest(const Access& write, const Window& window,
                          const Candidates& among) const {
    Exprs values = among.address;
    Exprs targets = address_;
    if (window.handed_over) {
      // What goes with a slot is written just before the commit that was waited for last.
      const int pipe = pipes_produced_by(role_of(write)).back();
      const Expr commits = count_before(symbols_, write.op, {Event::Kind::Commit, pipe});
      values.insert(values.begin(), substitute(commits, among.renaming));
      targets.insert(targets.begin(),
                     count_before(symbols_, read_.op, {Event::Kind::Wait, pipe}) - 1);
    }
    const Binders trips = instances_of(symbols_, write).trips;
    const Prefer prefer = trips.size() > window.shared_loops ? Prefer::Last : Prefer::First;

    // Two roles' nested loops mostly run in step, which spares dividing by the inner one's length.
    const Binders own_trips = instances_of(symbols_, read_).trips;
    if (role_of(write) != role_of(read_) && trips.size() > 1 && trips.size() == own_trips.size()) {
      Exprs more_values = values;
      Exprs more_targets = targets;
      for (size_t loop = 0; loop + 1 < trips.size(); ++loop) {
        more_values.push_back(substitute(trips[loop].variable, among.renaming));
        more_targets.push_back(own_trips[loop].variable);
      }
      Assignment in_step =
          invert(symbols_, among.unknowns, more_values, more_targets, among.happens, prefer);
      if (unmet_.always(writer_at(write, among, in_step).when)) return in_step;
    }
    return invert(symbols_, among.unknowns, values, targets, among.happens, prefer);
  }

  /// Adds executions of `write` among which is the last in the window that hits the read's address.
  void add_latest(const Access& write, const Window& window, std::vector<Writer>& writers) const {
    const Candidates among = candidates(write, window);
    if (unmet_.never(among.hits)) return;
    if (const auto only = exact_inverse(symbols_, among.unknowns, among.address, address_)) {
      return writers.push_back(writer_at(write, among, *only));
    }
    const Assignment guessed = guess_latest(write, window, among);
    const Writer guess = writer_at(write, among, guessed);

    const Exprs unknowns = variables_of(among.unknowns);
    const Writer any{&write, among.hits, among.renaming};
    const Expr beaten = all_equal(unknowns, substitute(unknowns, guessed)) || precedes(any, guess);
    if (!unmet_.never(any.when && !(guess.when && beaten))) {
      // The guess may not be the last, so unknown functions stand for the one that is.
      Assignment last;
      for (const Expr& unknown : unknowns) {
        last.emplace(unknown, unmet_.unknown({among.hits}, unknown.range(), unknowns));
      }
      writers.push_back(writer_at(write, among, last));
    }
    writers.push_back(guess);
  }

  /// The writes in a window are earlier than all those found so far.
  void look_among(const Writes& writes, const Window& window) {
    if (found_.complete) return;
    std::vector<Writer> writers;
    for (const Access* write : writes) add_latest(*write, window, writers);
    if (writers.empty()) return;
    Exprs hits;
    for (Writer writer : writers) {
      hits.push_back(writer.when);
      for (const Writer& other : writers) {
        writer.when = writer.when && !(other.when && precedes(writer, other));
      }
      // One that is always overwritten would make a reused buffer seem to depend on itself.
      if (writers.size() > 1 && kernel_.op(writer.write->op).as<tile::Store>() != nullptr &&
          unmet_.never(writer.when))
        continue;
      found_.list.push_back(std::move(writer));
    }
    unmet_ = unmet_.given(!any_of(hits));
    found_.complete = unmet_.never(1);
  }

  Symbols& symbols_;
  const tile::Kernel& kernel_;
  const Access& read_;
  Exprs address_;
  Scope unmet_;  ///< The read happens, and none of the writers found so far has hit its address.
  Writers found_;
};

}  // namespace

Writers find_writers(const Scope& anywhere, const Graph& graph, const Access& read) {
  const bool writable =
      read.memory.space == tile::Space::Shared ||
      graph.kernel().contract.tensors[read.memory.index].access != pavo::Access::In;
  return writable ? Search(anywhere, read).run(graph) : Writers{};
}

}  // namespace pavo::prover::data
