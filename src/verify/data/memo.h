// Remembers what has been worked out for each node of the data-flow graph.
//
// While a loop is being solved, its carried value stands for a placeholder. Whatever is worked out
// from that is forgotten afterwards, and everything else is kept.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "verify/data/graph.h"

namespace pavo::prover::data {

template <typename Result>
class Memo {
 public:
  explicit Memo(const Graph& graph) : graph_(graph) {}

  Result get(Node node, const std::function<Result()>& compute) {
    auto found = entries_.find(node);
    if (found == entries_.end()) {
      constexpr int deepest = 1000;
      if (depth_ == deepest) {
        throw Unsupported{graph_.op_of(node).span,
                          "this value comes through too long a chain of operations; use a loop"};
      }
      const Frame frame(*this);
      Result result = compute();
      found = entries_.insert_or_assign(node, Entry{std::move(result), used_}).first;
    }
    used_.insert(found->second.placeholders.begin(), found->second.placeholders.end());
    return found->second.result;
  }

  /// What `compute` gives while `carried` stands for `placeholder`.
  Result assuming(Node carried, Result placeholder, const std::function<Result()>& compute) {
    const Frame frame(*this, carried);
    entries_.insert_or_assign(carried, Entry{std::move(placeholder), {carried}});
    return compute();
  }

 private:
  struct Entry {
    Result result;
    std::set<Node> placeholders;
  };

  /// Gathers the placeholders that one computation uses, and passes them on to its caller.
  class Frame {
   public:
    explicit Frame(Memo& memo, Node assumed = tile::absent) : memo_(memo), assumed_(assumed) {
      outer_.swap(memo_.used_);
      ++memo_.depth_;
    }
    ~Frame() {
      --memo_.depth_;
      memo_.used_.merge(outer_);
      if (assumed_ == tile::absent) return;
      memo_.used_.erase(assumed_);
      std::erase_if(memo_.entries_, [&](const auto& entry) {
        return entry.second.placeholders.contains(assumed_);
      });
    }

   private:
    Memo& memo_;
    Node assumed_;
    std::set<Node> outer_;
  };

  const Graph& graph_;
  std::map<Node, Entry> entries_;
  std::set<Node> used_;
  int depth_ = 0;
};

}  // namespace pavo::prover::data
