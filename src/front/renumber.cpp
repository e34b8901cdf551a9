#include <functional>
#include <utility>

#include "front/passes.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using namespace tile;

/// Passes each operand of an action to `change`.
struct OperandWalk {
  std::function<void(ValueId&)> change;

  template <typename... Parts>
  void all(Parts&... parts) const {
    (part(parts), ...);
  }
  void part(ValueId& value) const {
    if (value != absent) change(value);
  }
  void part(Values& values) const {
    for (ValueId& value : values) part(value);
  }
  void part(Elements& x) const { all(x.memory.slot, x.indices, x.mask); }
  void part(Box& x) const { all(x.memory.slot, x.origin, x.stop); }

  void operator()(Map& x) const { all(x.operands); }
  void operator()(Rearrange& x) const { all(x.operand); }
  void operator()(Reduce& x) const { all(x.operand); }
  void operator()(Scan& x) const { all(x.operand); }
  void operator()(Mma& x) const { all(x.left, x.right, x.accumulator); }
  void operator()(Load& x) const { all(x.source, x.other); }
  void operator()(Store& x) const { all(x.target, x.value); }
  void operator()(Atomic& x) const { all(x.target, x.value); }
  void operator()(CopyAsync& x) const { all(x.target, x.source); }
  void operator()(TmaLoad& x) const { all(x.target, x.source, x.barrier.index); }
  void operator()(BarrierCall& x) const { all(x.barrier.index, x.parity); }
  void operator()(Shuffle& x) const { all(x.operand); }
  void operator()(Search& x) const { all(x.position); }
  void operator()(Skip& x) const { all(x.condition); }
  void operator()(TmaStore& x) const { all(x.target, x.source); }
  void operator()(Wgmma& x) const {
    std::visit([&](auto& left) { all(left, x.right, x.accumulator); }, x.left);
  }
  void operator()(For& x) const { all(x.start, x.stop, x.step, x.initial); }
  void operator()(If& x) const { all(x.condition); }
  void operator()(Require& x) const { all(x.value, x.low, x.high, x.mask); }
  void operator()(Print& x) const { all(x.values); }
  void operator()(AssertTags& x) const {
    all(x.operands);
    for (AssertTags::Capture& capture : x.captures) all(capture.value);
  }
  void operator()(auto&) const {}
};

class Renumberer {
 public:
  explicit Renumberer(Kernel& kernel)
      : kernel_(kernel),
        old_ops_(std::exchange(kernel.ops, {})),
        old_values_(std::exchange(kernel.values, {})),
        used_(old_values_.size()),
        sources_(old_values_.size()),
        renamed_(old_values_.size(), absent) {}

  void run() {
    find_uses(kernel_.body);
    while (!pending_.empty()) {
      const ValueId value = pending_.back();
      pending_.pop_back();
      if (used_[value]) continue;
      used_[value] = true;
      pending_.insert(pending_.end(), sources_[value].begin(), sources_[value].end());
    }
    kernel_.body = copy(kernel_.body, absent);
  }

 private:
  void find_uses(const Region& region) {
    for (const OpId id : region.ops) {
      const Op& op = old_ops_[id];
      const auto* loop = op.as<For>();
      const Values read =
          loop != nullptr ? Values{loop->start, loop->stop, loop->step} : operands(op);
      pending_.insert(pending_.end(), read.begin(), read.end());
      for (const Region& inner : op.regions) {
        find_uses(inner);
        for (size_t i = 0; i < inner.yields.size(); ++i) {
          Values& sources = sources_[op.results[i]];
          sources.push_back(inner.yields[i]);
          if (loop == nullptr) continue;
          sources.push_back(loop->initial[i]);
          sources_[inner.arguments[i + 1]].push_back(op.results[i]);
        }
      }
    }
  }

  void drop_unused_results(Op& op) const {
    auto* loop = std::get_if<For>(&op.action);
    for (size_t i = op.results.size(); i-- > 0;) {
      if (used_[op.results[i]]) continue;
      const auto drop = [](Values& values, size_t at) { values.erase(values.begin() + at); };
      drop(op.results, i);
      for (Region& region : op.regions) drop(region.yields, i);
      if (loop == nullptr) continue;
      drop(loop->initial, i);
      drop(op.regions[0].arguments, i + 1);
    }
  }

  void define(Values& values, OpId definer) {
    for (ValueId& value : values) {
      kernel_.values.push_back(old_values_[value]);
      kernel_.values.back().definer = definer;
      renamed_[value] = static_cast<ValueId>(kernel_.values.size() - 1);
      value = renamed_[value];
    }
  }

  Region copy(Region region, OpId parent) {
    const OperandWalk rename{[&](ValueId& value) { value = renamed_[value]; }};
    define(region.arguments, parent);
    for (const OpId old : std::exchange(region.ops, {})) {
      Op op = std::move(old_ops_[old]);
      if ((op.as<Constant>() || op.as<Dimension>()) && !used_[op.results[0]]) continue;
      if (!op.regions.empty()) drop_unused_results(op);
      const auto id = static_cast<OpId>(kernel_.ops.size());
      kernel_.ops.emplace_back();
      std::visit(rename, op.action);
      for (Region& inner : op.regions) inner = copy(inner, id);
      define(op.results, id);
      op.parent = parent;
      if (op.as<Grid>() != nullptr) kernel_.grid = id;
      kernel_.ops[id] = std::move(op);
      region.ops.push_back(id);
    }
    rename.all(region.yields);
    return region;
  }

  Kernel& kernel_;
  std::vector<Op> old_ops_;
  std::vector<Value> old_values_;
  std::vector<bool> used_;
  /// For what a loop or a branch passes on: the values that are used if it is.
  std::vector<Values> sources_;
  Values renamed_;
  Values pending_;
};

}  // namespace

void renumber(Kernel& kernel) { Renumberer(kernel).run(); }

}  // namespace pavo::front
