#include "graph/fusion.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/promises.h"

namespace pavo::graph {
namespace {

using Kind = Node::Kind;

/// A node that is made of more is stored, which bounds the size of a kernel and of its proof.
constexpr size_t most_inlined_nodes = 64;

/// Whether the epilogue reads something that differs along a scatter's last axis. Each thread has
/// many places along it, and would have to work out every one.
bool gathers_for_scatter(const Group& group) {
  if (!group.scatter || group.scatter->axes.back().extent == 1) return false;
  return uses(Computation(group), group.result, group.scatter->axes.back().variable);
}

/// Whether each tensor gives the reduction one element at most, as under a window that is wider
/// than its axis. No loop is left of it, so an epilogue that uses it twice would repeat its term.
bool has_one_term(const Group& group) {
  for (const Access& access : group.accesses) {
    for (size_t axis = 0; axis < access.index.size(); ++axis) {
      const auto moves = [&](const Axis& each) {
        return contains(access.index[axis], each.variable);
      };
      if (access.shape[axis] > 1 && std::ranges::any_of(group.reduced_axes, moves)) return false;
    }
  }
  return true;
}

class Fuser {
 public:
  Fuser(const Graph& graph, const std::vector<Id>& outputs)
      : graph_(graph), stored_(graph.size()), live_(graph.size()), users_(graph.size()) {
    for (const Id output : outputs) stored_.at(output) = live_[output] = true;
    for (Id id = graph.size() - 1; id >= 0; --id) {
      if (!live_[id]) continue;
      for (const Id operand : graph[id].operands) {
        live_[operand] = true;
        users_[operand].push_back(id);
      }
    }
    wanted_ = stored_;
  }

  std::vector<Group> run() {
    for (Id id = 0; id < graph_.size(); ++id) {
      if (live_[id]) store_what_it_needs(id);
    }
    std::map<Id, Id> reductions;
    for (Id id = graph_.size() - 1; id >= 0; --id) {
      if (live_[id] && is_reduction(id)) reductions[take_epilogue(id)] = id;
    }
    std::vector<Group> groups;
    for (Id id = 0; id < graph_.size(); ++id) {
      if (!live_[id] || !stored_[id] || graph_[id].kind == Kind::Input) continue;
      const auto found = reductions.find(id);
      const auto reduction = found == reductions.end() ? std::optional<Id>() : found->second;
      groups.push_back(inline_group(graph_, stored_, id, reduction));
    }
    return groups;
  }

 private:
  bool is_reduction(Id id) const {
    return graph_[id].kind == Kind::Reduce || graph_[id].kind == Kind::Scan;
  }

  void store(Id id) { stored_[id] = wanted_[id] = true; }

  void store_what_it_needs(Id id) {
    const Node& node = graph_[id];
    if (node.kind == Kind::Reindex && node.operands.size() == 2) store(node.operands[1]);
    if (node.kind == Kind::Input || is_reduction(id)) stored_[id] = true;
    if (node.kind == Kind::Copy || merges_stored_axes(id)) store(id);
    if (node.kind == Kind::Reduce) store_factors(node.operands[0]);
    if (is_reduction(id) && !can_list_terms(graph_, inline_group(graph_, stored_, id, id)))
      make_terms_plain(id);
    std::set<Id>& parts = inlined_[id] = {id};
    for (const Id operand : node.operands) {
      if (!stored_[operand]) parts.insert(inlined_[operand].begin(), inlined_[operand].end());
    }
    if (node.kind == Kind::Map && parts.size() > most_inlined_nodes) store(id);
  }

  /// Such a view costs nothing as a tensor of its own, and inlined it costs divisions.
  bool merges_stored_axes(Id id) const {
    const auto divides = [](const Expr& each) { return !collect(each, Expr::Kind::Div).empty(); };
    if (graph_[id].kind != Kind::Reindex || std::ranges::none_of(graph_[id].index, divides))
      return false;
    const Group group = inline_group(graph_, stored_, id, {});
    if (!is_reshape(graph_, group)) return false;
    const Id tensor = group.accesses[0].tensor;
    return wanted_[tensor] || graph_[tensor].kind == Kind::Input;
  }

  /// The first node under these views that is not one, or is stored.
  Id viewed(Id id) const {
    const Node& node = graph_[id];
    const bool is_view =
        node.kind == Kind::Reindex ||
        (node.kind == Kind::Choice && graph_[node.operands[1]].kind == Kind::Constant);
    return is_view && !stored_[id] ? viewed(node.operands[0]) : id;
  }

  /// A product reads each element of its factors many times.
  void store_factors(Id term) {
    const Node& node = graph_[term];
    if (node.kind != Kind::Map || node.function->name != "mul") return;
    const auto is_repeated = [&](Id factor) {
      return count(graph_.shape(viewed(factor))) < count(node.shape);
    };
    if (!std::ranges::all_of(node.operands, is_repeated)) return;
    for (const Id factor : node.operands) store(viewed(factor));
  }

  /// Stores as little as lets a promise list the terms. A window's are many more than its tensor's.
  void make_terms_plain(Id reduction) {
    const Id term = graph_[reduction].operands[0];
    std::vector<Id> views = {term};
    while (views.back() != viewed(term)) views.push_back(graph_[views.back()].operands[0]);
    for (auto id = views.rbegin(); id != views.rend(); ++id) {
      if (stored_[*id]) continue;
      stored_[*id] = true;
      if (can_list_terms(graph_, inline_group(graph_, stored_, reduction, reduction)))
        return store(*id);
      stored_[*id] = false;
    }
  }

  /// Stores the last node that the reduction's kernel can compute, in its place, and returns that.
  Id take_epilogue(Id reduction) {
    if (wanted_[reduction]) return reduction;
    stored_[reduction] = false;
    Id root = reduction;
    std::set<Id> waiting(users_[reduction].begin(), users_[reduction].end());
    while (!waiting.empty()) {
      const Id id = waiting.extract(waiting.begin()).value();
      if (is_reduction(id) || taken_.contains(id) ||
          count(graph_.shape(id)) != count(graph_.shape(reduction)))
        break;
      // With nothing waiting, every use of the reduction passes through this node.
      if (waiting.empty()) {
        const Group group = inline_group(graph_, stored_, id, reduction);
        if (!group.is_aligned || gathers_for_scatter(group)) break;
        if (joins_result_to_itself(group) && has_one_term(group)) break;
        if (keeps_reduction(group)) root = id;
      }
      if (stored_[id]) break;
      waiting.insert(users_[id].begin(), users_[id].end());
    }
    mark_taken(reduction, root);
    stored_[root] = true;
    return root;
  }

  void mark_taken(Id id, Id root) {
    if (!taken_.insert(id).second || id == root) return;
    for (const Id user : users_[id]) mark_taken(user, root);
  }

  const Graph& graph_;
  std::vector<bool> stored_;
  /// Stored for another reason than that it is a reduction.
  std::vector<bool> wanted_;
  std::vector<bool> live_;
  std::vector<std::vector<Id>> users_;
  std::map<Id, std::set<Id>> inlined_;
  /// The nodes of epilogues.
  std::set<Id> taken_;
};

}  // namespace

std::vector<Group> fuse(const Graph& graph, const std::vector<Id>& outputs) {
  return Fuser(graph, outputs).run();
}

}  // namespace pavo::graph
