#include "ir/thread_print.h"

#include <array>

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::thread {
namespace {

template <typename Enum, size_t count>
const char* pick(Enum value, const std::array<const char*, count>& names) {
  return names.at(static_cast<size_t>(value));
}

const char* queue_name(Queue queue) {
  return pick(queue, std::array{"copy", "tma_store", "wgmma"});
}

/// One overload an action, giving its line.
class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  std::string block(const Block& instructions) {
    std::string out = "{\n";
    ++depth_;
    for (const Instruction& instruction : instructions) {
      out += indent();
      out += std::visit(*this, instruction.action) + "\n";
    }
    --depth_;
    return out + indent() + "}";
  }

  std::string reg(Reg id) const {
    const Register& entry = program_.registers[id];
    if (!entry.literal) return text("r{}", id);
    if (!is_float(entry.dtype)) return text("{}", *entry.literal);
    return text("{}", decode_float(entry.dtype, static_cast<uint32_t>(*entry.literal)));
  }

  std::string operator()(const Special& x) {
    return set({x.result}) + pick(x.kind, std::array{"thread_index", "warp_index", "cluster_rank",
                                                     "shared_base", "elected"});
  }
  std::string operator()(const Move& x) { return set(x.results) + regs(x.sources); }
  std::string operator()(const Map& x) {
    return text("{}{} {}", set(x.results), name(x.function),
                join(x.operands, ", ", [&](const Regs& r) { return regs(r); }));
  }
  std::string operator()(const Shuffle& x) {
    return text("{}shuffle {} xor {}", set(x.results), regs(x.sources), x.mask);
  }
  std::string operator()(const Load& x) {
    return set(x.results) + "load " + at(x.address) + option("if", x.predicate);
  }
  std::string operator()(const Store& x) {
    return text("store {} to {}{}", regs(x.sources), at(x.address), option("if", x.predicate));
  }
  std::string operator()(const Atomic& x) {
    return text("atomic {} {} to {}{}", name(x.function), reg(x.source), at(x.address),
                option("if", x.predicate));
  }
  std::string operator()(const LoadMatrix& x) {
    return set(x.results) + "load_matrix " + at(x.address) + flip(x.transposed);
  }
  std::string operator()(const StoreMatrix& x) {
    return text("store_matrix {} to {}{}", regs(x.sources), at(x.address), flip(x.transposed));
  }
  std::string operator()(const CopyAsync& x) {
    return text("{} {} bytes {} to {}{}{}", x.direct ? "load_direct" : "copy_async", x.bytes,
                at(x.source), at(x.target), option("if", x.predicate),
                option("reading", x.bytes_read));
  }
  std::string operator()(const TmaLoad& x) {
    return text("tma_load map{} {} to {} signalling {}{}{}", x.map, regs(x.coordinates),
                at(x.target), at(x.barrier), option("in ranks", x.ranks),
                x.streaming ? " streaming" : "");
  }
  std::string operator()(const TmaStore& x) {
    return text("tma_store {} to map{} {}", at(x.source), x.map, regs(x.coordinates));
  }
  std::string operator()(const Mma& x) {
    return text("{}mma {}, {} onto {}", set(x.results), regs(x.left), regs(x.right),
                regs(x.accumulator));
  }
  std::string operator()(const Wgmma& x) {
    return text("{}wgmma {}{}, {}{}{}", set(x.results),
                x.left.empty() ? reg(x.left_descriptor) : regs(x.left), flip(x.left_transposed),
                reg(x.right_descriptor), flip(x.right_transposed),
                x.accumulator.empty() ? "" : " onto " + regs(x.accumulator));
  }
  std::string operator()(const CommitGroup& x) {
    return text("commit_group {}", queue_name(x.queue));
  }
  std::string operator()(const WaitGroups& x) {
    return text("wait_groups {} {}{}", queue_name(x.queue), x.pending,
                x.newer_loads > 0 ? text(" leaving {} loads", x.newer_loads) : "");
  }
  std::string operator()(const Fence& x) {
    return text("fence {}", pick(x.kind, std::array{"async_proxy", "wgmma_issue", "barrier_init"}));
  }
  std::string operator()(const Pin& x) {
    return (x.uses ? "pin and use " : "pin ") + regs(x.registers);
  }
  std::string operator()(const Barrier& x) {
    if (x.scope != Barrier::Scope::Named)
      return x.scope == Barrier::Scope::Warp ? "sync warp" : "sync cluster";
    return text("{} barrier {} of {} threads{}", x.waits ? "sync" : "arrive", reg(x.id), x.threads,
                x.scratch_only ? ", for scratch" : "");
  }
  std::string operator()(const MbarrierInit& x) {
    return text("mbarrier_init {} count {}", at(x.barrier), x.count);
  }
  std::string operator()(const MbarrierExpect& x) {
    return text("mbarrier_expect {} {} bytes", at(x.barrier), x.bytes);
  }
  std::string operator()(const MbarrierArrive& x) {
    return "mbarrier_arrive " + at(x.barrier) + option("in rank", x.rank) +
           (x.for_copies ? " for copies" : "");
  }
  std::string operator()(const MbarrierWait& x) {
    return "mbarrier_wait " + at(x.barrier) + option("parity", x.parity);
  }
  std::string operator()(const Hint& x) {
    return text("hint {} {}", Hint::names[static_cast<size_t>(x.kind)], x.count);
  }
  std::string operator()(const SetRegisters& x) { return text("set_registers {}", x.count); }
  std::string operator()(const If& x) {
    const std::string head = text("if {} {}", reg(x.condition), block(x.then));
    return x.otherwise.empty() ? head : head + " else " + block(x.otherwise);
  }
  std::string operator()(const Loop& x) {
    return text("for {} in range({}, {}, {}) {}", reg(x.counter), reg(x.start), reg(x.stop),
                reg(x.step), block(x.body));
  }
  std::string operator()(const WorkLoop& x) {
    return text("for work {} below {}{} {}", reg(x.number), reg(x.count),
                x.queue ? " from the queue" : option("from", x.first), block(x.body));
  }
  std::string operator()(const Print& x) {
    return text("print \"{}\" {}", join(x.pieces, "{}"), regs(x.values));
  }
  std::string operator()(const Ghost& x) { return "ghost " + block(x.body); }
  std::string operator()(const ItemMark& x) {
    return x.coordinates.empty() ? "item_end" : "item " + regs(x.coordinates);
  }
  std::string operator()(const Check& x) {
    return text("check {} else {}", reg(x.holds), (*this)(x.message));
  }
  std::string operator()(const SlotMark& x) {
    return text("{} pipe{}{}", tile::name(x.action), x.pipe, option("as", x.sequence));
  }
  std::string operator()(const SlotUse& x) {
    return text("use pipe{} slot {}", x.pipe, reg(x.sequence));
  }
  std::string operator()(const Observe& x) {
    return text("observe {} with {}",
                join(x.operands, ", ",
                     [&](const Observe::Operand& operand) { return regs(operand.elements); }),
                regs(x.captures));
  }

 private:
  std::string indent() const { return std::string(static_cast<size_t>(depth_) * 2, ' '); }
  static const char* flip(bool transposed) { return transposed ? " transposed" : ""; }
  std::string option(const char* label, Reg id) const {
    return id == absent ? "" : text(" {} {}", label, reg(id));
  }
  std::string set(const Regs& results) const {
    return text("{}: {} = ", regs(results), name(program_.registers[results[0]].dtype));
  }
  std::string at(const Address& address) const {
    return text("{}[{}{}]",
                address.space == Space::Shared ? "shared" : text("tensor{}", address.tensor),
                reg(address.base), address.offset == 0 ? "" : text(" + {}", address.offset));
  }

  /// Shortens runs to `r4..r7` and repeats to `0 x 8`.
  std::string regs(const Regs& list) const {
    std::vector<std::string> parts;
    for (size_t first = 0, end = 1; first < list.size(); first = end++) {
      const bool repeats = end < list.size() && list[end] == list[first];
      const int step = repeats ? 0 : 1;
      const bool counts = repeats || !program_.registers[list[first]].literal;
      while (counts && end < list.size() && list[end] == list[end - 1] + step &&
             (repeats || !program_.registers[list[end]].literal)) {
        ++end;
      }
      parts.push_back(reg(list[first]));
      if (end - first > 1)
        parts.back() += repeats ? text(" x {}", end - first) : ".." + reg(list[end - 1]);
    }
    return parts.size() == 1 ? parts[0] : "(" + join(parts) + ")";
  }

  const Program& program_;
  int depth_ = 0;
};

std::string describe(const LaunchArgument& argument) {
  switch (argument.kind) {
    case LaunchArgument::Kind::Tensor: return text("tensor{}", argument.index);
    case LaunchArgument::Kind::TensorMap: return text("map{}", argument.index);
    case LaunchArgument::Kind::Scalar: return text("scalar{}", argument.index);
    case LaunchArgument::Kind::Integer: return pavo::to_string(argument.value);
    case LaunchArgument::Kind::FirstCluster: return "the first cluster";
    case LaunchArgument::Kind::WorkCounter: return "the work counter";
  }
  throw InternalError("unknown kind of argument");
}

}  // namespace

std::string to_string(const Program& program) {
  const Launch& launch = program.launch;
  Printer printer(program);
  std::string out = text("program {}: {} threads, clusters of {}, {} bytes of shared memory{}\n",
                         program.name, launch.threads, launch.cluster, launch.shared_bytes,
                         launch.persistent ? ", persistent" : "");
  out +=
      text("  guard {}\n  work {}\n", pavo::to_string(launch.guard), pavo::to_string(launch.work));
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const Reg reg = program.arguments[i];
    out += text("  argument {}{}\n", reg == absent ? "" : printer.reg(reg) + " = ",
                describe(launch.arguments[i]));
  }
  for (size_t i = 0; i < launch.tensor_maps.size(); ++i) {
    const TensorMap& map = launch.tensor_maps[i];
    out += text("  map{}: tensor{} in boxes ({}), swizzle {}{}\n", i, map.tensor, join(map.box),
                map.swizzle,
                map.sliced_axis == absent ? "" : text(", sliced on axis {}", map.sliced_axis));
  }
  for (const Allocation& allocation : program.allocations) {
    const bool barriers = allocation.kind == Allocation::Kind::Barriers;
    out += text("  shared[{}:{}] {}{}\n", allocation.offset, allocation.offset + allocation.bytes,
                allocation.name,
                barriers                    ? " barriers"
                : allocation.pipe != absent ? text(" stage {}", allocation.stage)
                                            : "");
  }
  for (const TileLayout& tile : program.layouts) {
    out +=
        text("  layout of {} at line {}: {}\n", tile.name, tile.line, pavo::to_string(tile.layout));
  }
  return out + printer.block(program.body) + "\n";
}

}  // namespace pavo::thread
