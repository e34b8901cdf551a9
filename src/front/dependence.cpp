// Two properties that spread from value to value, around loops too: deriving from loaded data, and
// differing between threads.
#include <algorithm>
#include <utility>

#include "base/finding.h"
#include "front/passes.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using namespace tile;

class Marks {
 public:
  explicit Marks(const Kernel& kernel) : marked_(kernel.values.size()) {}

  bool has(ValueId value) const { return marked_[value]; }
  bool any(const Values& values) const {
    return std::any_of(values.begin(), values.end(), [&](ValueId value) { return has(value); });
  }
  void add(ValueId value) {
    grew_ = grew_ || !has(value);
    marked_[value] = true;
  }
  void add(const Values& values) {
    for (const ValueId value : values) add(value);
  }

  /// Marks what a loop or a branch passes on from marked values.
  void flow_through(const Op& op) {
    const auto* loop = op.as<For>();
    for (const Region& region : op.regions) {
      for (size_t i = 0; i < region.yields.size(); ++i) {
        if (has(region.yields[i]) || (loop != nullptr && has(loop->initial[i]))) add(op.results[i]);
        if (loop != nullptr && has(op.results[i])) add(region.arguments[i + 1]);
      }
    }
  }

  /// Whether anything was marked since the last call.
  bool grew() { return std::exchange(grew_, false); }

 private:
  std::vector<bool> marked_;
  bool grew_ = false;
};

/// The values that decide which of an operation's regions run, and how often.
Values control_operands(const Op& op) {
  if (const auto* loop = op.as<For>()) return {loop->start, loop->stop, loop->step};
  return operands(op);
}

bool makes_data(const Kernel& kernel, const Op& op, const Marks& data) {
  if (op.as<Load>() != nullptr) return true;
  Values read = operands(op);
  const auto* map = op.as<Map>();
  if (map != nullptr && map->function == Function::Select) read.erase(read.begin());
  return data.any(read) || std::any_of(read.begin(), read.end(), [&](ValueId value) {
           return is_float(kernel.value(value).dtype);
         });
}

bool is_tile(const Kernel& kernel, ValueId value) { return !kernel.value(value).shape.empty(); }

/// What to do instead, if threads must run this operation together; else null.
const char* collective_hint(const Kernel& kernel, const Op& op) {
  if (op.as<TmaLoad>() || op.as<TmaStore>() || op.as<TmaStoreWait>()) {
    return "one thread issues TMA without being asked to; call it from all, with common operands";
  }
  if (op.as<Hint>()) return "a hint is for whole waves; move it out of the per-thread code";
  if (op.as<Skip>()) return "a block skips an item as a whole; put per-thread code under an `if`";
  if (op.as<PipeCall>() || op.as<Wgmma>() || op.as<WgmmaWait>() || op.as<CopyCommit>() ||
      op.as<CopyWait>()) {
    return "every thread of the role must make this call; move it out of the per-thread code";
  }
  Values touched = op.regions.empty() ? operands(op) : Values{};
  touched.insert(touched.end(), op.results.begin(), op.results.end());
  if (std::none_of(touched.begin(), touched.end(), [&](ValueId x) { return is_tile(kernel, x); })) {
    return nullptr;
  }
  return "a tile belongs to all threads: index with pv.arange and mask in place of pv.thread_id, "
         "or work on single elements, as in t[i, j]";
}

}  // namespace

void drop_data_narrowings(Kernel& kernel, const std::set<OpId>& narrowings) {
  Marks data(kernel);
  do {
    for (const Op& op : kernel.ops) {
      data.flow_through(op);
      if (op.regions.empty() && makes_data(kernel, op, data)) data.add(op.results);
    }
  } while (data.grew());
  const auto prune = [&](Region& region) {
    std::erase_if(region.ops, [&](OpId id) {
      return narrowings.contains(id) && data.has(kernel.op(id).as<Require>()->value);
    });
  };
  prune(kernel.body);
  for (Op& op : kernel.ops) std::for_each(op.regions.begin(), op.regions.end(), prune);
}

void mark_per_thread(Kernel& kernel) {
  Marks varying(kernel);
  std::vector<bool> diverges(kernel.ops.size());
  do {
    for (size_t id = 0; id < kernel.ops.size(); ++id) {
      Op& op = kernel.ops[id];
      const bool enclosed = op.parent != absent && diverges[op.parent];
      diverges[id] = enclosed || varying.any(control_operands(op));
      op.per_thread = enclosed || varying.any(operands(op));
      if (diverges[id] || op.as<ThreadId>() || op.as<Shuffle>()) varying.add(op.results);
      if (diverges[id] && op.as<For>() != nullptr) varying.add(op.regions[0].arguments[0]);
      varying.flow_through(op);
    }
  } while (varying.grew());

  // Operations inside a branch are nearer to the fault than the branch whose results are tiles.
  for (const bool compound : {false, true}) {
    for (size_t id = 0; id < kernel.ops.size(); ++id) {
      const Op& op = kernel.ops[id];
      if (!diverges[id] || op.regions.empty() == compound) continue;
      const char* hint = collective_hint(kernel, op);
      if (hint == nullptr) continue;
      throw UserError(
          FindingKind::Type, op.span,
          op.parent != absent && diverges[op.parent]
              ? "threads must do this together, but it is under a per-thread condition or loop"
              : "threads must do this together, but it depends on pv.thread_id",
          hint);
    }
  }
  for (size_t id = 0; id < kernel.values.size(); ++id) {
    kernel.values[id].per_thread = varying.has(static_cast<ValueId>(id));
  }
}

}  // namespace pavo::front
