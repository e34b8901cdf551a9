// Raw barriers and shuffles, whose protocols are the author's own, and hints to the schedulers.
#include <algorithm>

#include "front/builtins.h"
#include "front/numbers.h"

namespace pavo::front {
namespace {

using tile::BarrierArray;

using tile::warp_size;
/// The width of an mbarrier's counts.
constexpr int largest_count = (1 << 20) - 1;

int bounded(const Call& call, std::string_view name, int least, int most, int otherwise = 0) {
  const int value = call.constant(name, least, otherwise);
  if (value > most) {
    call.fail(name, text("`{}` is {}, but can be at most {}", name, value, most),
              "the hardware has no room for more", FindingKind::Resource);
  }
  return value;
}

Object declare(const Call& call, BarrierArray::Kind kind, int count) {
  call.require_block_scope("barriers");
  std::vector<BarrierArray>& arrays = call.builder.kernel.barriers;
  arrays.push_back({"", call.builder.span, kind, bounded(call, "n", 1, largest_count), count});
  return Barriers{static_cast<int>(arrays.size() - 1)};
}

Object mbarrier(const Call& call) {
  return declare(call, BarrierArray::Kind::Mbarrier,
                 bounded(call, "arrivals", 1, largest_count, 1));
}

Object named_barrier(const Call& call) {
  const int threads = bounded(call, "threads", warp_size, warp_size * warp_size);
  if (threads % warp_size != 0) {
    call.fail("threads", text("{} threads are not whole warps", threads), "use a multiple of 32");
  }
  return declare(call, BarrierArray::Kind::Named, threads);
}

Object arrive(const Call& call) {
  call.builder.emit(tile::BarrierCall{false, call.self.as<Barrier>()->reference, absent,
                                      bounded(call, "bytes", 0, largest_count)});
  return {};
}

Object wait(const Call& call) {
  tile::BarrierCall op{true, call.self.as<Barrier>()->reference};
  if (call.has("parity")) {
    require_integer_scalar(call.builder, call["parity"], "a parity");
    op.parity = value_as(call.builder, call["parity"], DType::Index);
  }
  call.builder.emit(op);
  return {};
}

Object shuffle_xor(const Call& call) {
  Builder& builder = call.builder;
  const Form form = number_form(builder, call["x"]);
  if (!form.shape.empty()) {
    call.fail("x",
              text("only a scalar can be shuffled, but this is {}", builder.describe(call["x"])),
              "move a tile's elements with .T, slices and reductions");
  }
  const int mask = call.constant("mask", 0);
  if (mask >= warp_size)
    call.fail("mask", "a shuffle stays within its warp", "use a mask below 32");
  const ValueId operand = value_as(builder, call["x"], form.dtype);
  return Tile{builder.emit_value(tile::Shuffle{operand, mask}, form.dtype, {})};
}

Object priority(const Call& call) {
  call.builder.emit(tile::Hint{tile::Hint::Kind::Priority, bounded(call, "level", 0, 3)});
  return {};
}

Object schedule_group(const Call& call) {
  const auto& names = tile::Hint::names;
  const auto groups = std::span(names).subspan(static_cast<size_t>(tile::Hint::Kind::Mma));
  const std::string kind = call.string("kind");
  if (std::ranges::count(groups, kind) == 0) {
    call.fail("kind", text("there is no kind of instruction `{}`", kind),
              "the kinds are " + join(groups));
  }
  const auto found = std::ranges::find(names, kind) - names.begin();
  call.builder.emit(tile::Hint{static_cast<tile::Hint::Kind>(found), call.constant("count", 1)});
  return {};
}

Object schedule_barrier(const Call& call) {
  call.builder.emit(tile::Hint{tile::Hint::Kind::Barrier});
  return {};
}

constexpr Builtin table[] = {
    {Owner::Pavo, "priority", "level", priority},
    {Owner::Pavo, "schedule_group", "kind, count", schedule_group},
    {Owner::Pavo, "schedule_barrier", "", schedule_barrier},
    {Owner::Pavo, "mbarrier", "n, arrivals=", mbarrier},
    {Owner::Mbarrier, "arrive", "bytes=", arrive},
    {Owner::Mbarrier, "wait", "parity", wait},
    {Owner::Pavo, "named_barrier", "n, threads", named_barrier},
    {Owner::NamedBarrier, "arrive", "", arrive},
    {Owner::NamedBarrier, "sync", "", wait},
    {Owner::Pavo, "shuffle_xor", "x, mask", shuffle_xor},
};

}  // namespace

std::span<const Builtin> barrier_builtins() { return table; }

}  // namespace pavo::front
