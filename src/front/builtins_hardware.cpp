// Grids, roles, shared memory, pipes and explicit instructions.
#include <algorithm>

#include "front/arithmetic.h"
#include "front/builtins.h"
#include "front/views.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using tile::Space;

void require_kernel(const Builder& builder) {
  if (builder.mode == Mode::Device) return;
  builder.fail("this belongs in a kernel's body", "move it there, and pass it to helpers");
}

Expr known_at_launch(Builder& builder, const Object& number, const std::string& subject) {
  require_integer_scalar(builder, number, subject);
  if (number.as<Integer>() == nullptr) {
    builder.fail(subject + " must be known at launch",
                 "compute it from dims, constants and integer parameters");
  }
  builder.check_dims(number.as<Integer>()->value);
  return number.as<Integer>()->value;
}

Object grid(const Call& call) {
  Builder& builder = call.builder;
  require_kernel(builder);
  if (call.rest.empty()) builder.fail("a grid needs an extent", "write pv.grid(1) for one item");
  tile::Grid result;
  for (const Object& extent : call.rest)
    result.extents.push_back(known_at_launch(builder, extent, "a grid's extent"));
  result.cluster = call.has("cluster") ? call.shape("cluster") : Shape(call.rest.size(), 1);
  if (result.cluster.size() != call.rest.size()) {
    call.fail("cluster",
              text("the cluster {} does not match a grid of {} axes", spell(result.cluster),
                   call.rest.size()),
              "give an extent for each axis of the grid");
  }
  if (call.flag("persistent")) result.schedule = tile::Grid::Schedule::Persistent;
  if (call.has("schedule")) {
    if (call.string("schedule") != "dynamic") {
      call.fail("schedule", "the only schedule is \"dynamic\"", "leave it out for a fixed order");
    }
    result.schedule = tile::Grid::Schedule::Dynamic;
  }
  if (call.has("group")) result.group = known_at_launch(builder, call["group"], "`group`");
  return GridItems{result};
}

Object role(const Call& call) {
  const tile::Role result{call.string("name"), call.constant("warps", 1, 4),
                          call.constant("copies", 1, 1), call.constant("registers", 1),
                          call.flag("alternate")};
  if (result.registers % 8 != 0) {
    call.fail("registers", text("{} registers is not a multiple of 8", result.registers),
              text("use {}", result.registers / 8 * 8), FindingKind::Resource);
  }
  return RoleBlock{result};
}

Object shared(const Call& call) {
  constexpr int64_t largest_buffer = int64_t{1} << 30;
  Builder& builder = call.builder;
  require_kernel(builder);
  const tile::Buffer buffer{"", builder.span, call.dtype("dtype"), call.shape("shape"),
                            call.constant("swizzle", 0)};
  if (buffer.dtype == DType::Index) {
    call.fail("dtype", "memory cannot hold unbounded integers", "use pv.i32 or pv.i64");
  }
  if (buffer.shape.empty()) call.fail("shape", "a buffer needs an axis", "use the shape (1,)");
  int64_t bytes = size_in_bytes(buffer.dtype);
  for (const int64_t extent : buffer.shape) bytes = std::min(bytes * extent, largest_buffer);
  if (bytes == largest_buffer) {
    call.fail("shape", "this buffer is far larger than shared memory", "use a smaller tile",
              FindingKind::Resource);
  }
  if (buffer.swizzle != 0 && buffer.swizzle != 32 && buffer.swizzle != 64 &&
      buffer.swizzle != 128) {
    call.fail("swizzle", text("there is no swizzle of {} bytes", buffer.swizzle),
              "use 32, 64 or 128");
  }
  if (buffer.swizzle != 0 && buffer.shape.size() < 2) {
    call.fail("swizzle", "a swizzle needs rows and columns", "give the buffer two axes or more");
  }
  builder.kernel.buffers.push_back(buffer);
  return whole_view(builder, {Space::Shared, static_cast<int>(builder.kernel.buffers.size() - 1)});
}

Object pipe(const Call& call) {
  constexpr int most_stages = 1024;
  Builder& builder = call.builder;
  call.require_block_scope("a pipe");
  const int stages = call.constant("stages", 1);
  if (stages > most_stages) {
    call.fail("stages", text("{} stages cannot fit in shared memory", stages), "use a few",
              FindingKind::Resource);
  }
  Pipe result{static_cast<int>(builder.kernel.pipes.size())};
  builder.kernel.pipes.push_back({"", builder.span, stages});
  for (const auto& [name, value, span] : call.keywords) {
    const auto* view = value.as<View>();
    if (view == nullptr || view->memory.space != Space::Shared || !is_whole(*view) ||
        builder.kernel.buffers[view->memory.index].pipe != absent) {
      builder.span = span;
      builder.fail(text("`{}` must be a whole buffer that is in no other pipe", name),
                   text("write {}=pv.shared(dtype, shape)", name));
    }
    builder.kernel.buffers[view->memory.index].pipe = result.index;
    result.buffers[name] = view->memory.index;
  }
  return result;
}

template <tile::PipeAction action>
Object pipe_call(const Call& call) {
  const Pipe& self = *call.self.as<Pipe>();
  const tile::PipeCall op{action, self.index};
  if (action == tile::PipeAction::Acquire || action == tile::PipeAction::Wait) {
    return Slot{self, call.builder.emit_value(op, DType::Index, {})};
  }
  call.builder.emit(op);
  return {};
}

template <typename Action>
Object bare(const Call& call) {
  call.builder.emit(Action{});
  return {};
}

template <typename Action>
Object wait(const Call& call) {
  call.builder.emit(Action{call.constant("n", 0)});
  return {};
}

Object thread_id(const Call& call) {
  return Tile{call.builder.emit_value(tile::ThreadId{}, DType::Index, {})};
}

void require_space(const Call& call, std::string_view name, Space space, std::string hint) {
  if (view_of(call.builder, call[name]).memory.space == space) return;
  call.fail(name,
            text("`{}` must be in {} memory", name, space == Space::Shared ? "shared" : "global"),
            std::move(hint));
}

/// Checks that `source` can be copied as it is to `target`, which is in `space`.
Shape transfer_shape(const Call& call, Space space) {
  const char* order = "the destination comes first, then the source";
  require_space(call, "target", space, order);
  require_space(call, "source", space == Space::Shared ? Space::Global : Space::Shared, order);
  require_writable(call.builder, view_of(call.builder, call["target"]).memory);
  const Form target = place_form(call.builder, call["target"]);
  const Form source = place_form(call.builder, call["source"]);
  if (target.dtype != source.dtype || target.shape != source.shape) {
    call.builder.fail(text("cannot copy {}[{}] to {}[{}]", name(source.dtype), join(source.shape),
                           name(target.dtype), join(target.shape)),
                      "an asynchronous copy needs the same dtype and shape at both ends");
  }
  return target.shape;
}

Object copy_async(const Call& call) {
  const Shape shape = transfer_shape(call, Space::Shared);
  call.builder.emit(tile::CopyAsync{elements_of(call.builder, call["target"], {}),
                                    elements_of(call.builder, call["source"], call["mask"]),
                                    shape});
  return {};
}

int multicast_axis(const Call& call) {
  if (!call.has("multicast")) return absent;
  const int axis = call.constant("multicast", 0);
  const Shape cluster = call.builder.cluster.value_or(Shape{});
  if (axis >= cluster.size()) {
    call.fail("multicast", text("the grid has no axis {}", axis),
              "name the axis of the grid along which the blocks of a cluster share this box");
  }
  if (cluster[axis] == 1) return absent;
  if (view_of(call.builder, call["target"]).memory.slot == absent) {
    call.fail("target", "a multicast must land in a pipe's slot",
              "only a pipe can tell that every block of the cluster is ready for it");
  }
  return axis;
}

tile::BarrierRef completion_barrier(const Call& call) {
  if (!call.has("barrier")) return {};
  const Object given = call["barrier"];
  const auto* barrier = given.as<Barrier>();
  if (barrier == nullptr || call.builder.kernel.barriers[barrier->reference.array].kind !=
                                tile::BarrierArray::Kind::Mbarrier) {
    call.fail("barrier",
              text("expected one mbarrier, but this is {}", call.builder.describe(given)),
              "index the result of pv.mbarrier, as in barrier=bars[0]");
  }
  if (view_of(call.builder, call["target"]).memory.slot != absent) {
    call.fail("barrier", "a load into a pipe's slot completes on the pipe's own barrier",
              "leave out `barrier`, and commit the slot");
  }
  return barrier->reference;
}

Object tma_load(const Call& call) {
  transfer_shape(call, Space::Shared);
  call.builder.emit(tile::TmaLoad{hardware_box(call.builder, call["target"]),
                                  hardware_box(call.builder, call["source"]), multicast_axis(call),
                                  completion_barrier(call), call.flag("streaming")});
  return {};
}

Object tma_store(const Call& call) {
  transfer_shape(call, Space::Global);
  call.builder.emit(tile::TmaStore{hardware_box(call.builder, call["target"]),
                                   hardware_box(call.builder, call["source"])});
  return {};
}

Object wgmma(const Call& call) {
  Builder& builder = call.builder;
  const Object left = call["x"];
  const char* hint = "copy it to a pv.shared buffer, or multiply tiles with pv.mma";
  if (call["y"].as<Tile>() != nullptr) call.fail("y", "`y` must be in shared memory", hint);
  const bool in_registers = left.as<Tile>() != nullptr;
  if (!in_registers) require_space(call, "x", Space::Shared, hint);
  require_space(call, "y", Space::Shared, hint);
  const Shape shape =
      product_shape(builder, in_registers ? number_form(builder, left) : place_form(builder, left),
                    place_form(builder, call["y"]));
  tile::Wgmma op;
  if (in_registers) {
    op.left = left.as<Tile>()->id;
  } else {
    op.left = hardware_box(builder, left);
  }
  op.right = hardware_box(builder, call["y"]);
  if (call.has("acc")) op.accumulator = accumulator_value(builder, call["acc"], shape);
  return Tile{builder.emit_value(op, DType::F32, shape)};
}

Object with_layout(const Call& call) {
  Builder& builder = call.builder;
  const Form form = number_form(builder, call["x"]);
  const std::optional<Layout> layout = parse_layout(call.string("layout"));
  if (!layout || form.shape.empty() || layout->axes.size() != form.shape.size()) {
    call.fail("layout", text("this is not a layout for {}", builder.describe(call["x"])),
              "write the digits of each axis as `pavo compile --emit thread` prints them, such as "
              "\"(8:t4 2:r2) x (2:r1 4:t1)\"");
  }
  const ValueId result = builder.emit_value(
      tile::Map{Function::Convert, {call["x"].as<Tile>()->id}}, form.dtype, form.shape);
  builder.kernel.values[result].layout = *layout;
  return Tile{result};
}

constexpr Builtin table[] = {
    {Owner::Pavo, "with_layout", "x, layout", with_layout},
    {Owner::Pavo, "grid", "*extents, persistent=, schedule=, group=, cluster=", grid},
    {Owner::Pavo, "role", "name, warps=, copies=, registers=, alternate=", role},
    {Owner::Pavo, "shared", "dtype, shape, swizzle=", shared},
    {Owner::Pavo, "pipe", "stages, **buffers", pipe},
    {Owner::Pipe, "acquire", "", pipe_call<tile::PipeAction::Acquire>},
    {Owner::Pipe, "commit", "", pipe_call<tile::PipeAction::Commit>},
    {Owner::Pipe, "wait", "", pipe_call<tile::PipeAction::Wait>},
    {Owner::Pipe, "release", "", pipe_call<tile::PipeAction::Release>},
    {Owner::Pavo, "sync", "", bare<tile::Sync>},
    {Owner::Pavo, "thread_id", "", thread_id},
    {Owner::Pavo, "copy_async", "&target, &source, mask=", copy_async},
    {Owner::Pavo, "copy_commit", "", bare<tile::CopyCommit>},
    {Owner::Pavo, "copy_wait", "n=", wait<tile::CopyWait>},
    {Owner::Pavo, "tma_load", "&target, &source, multicast=, barrier=, streaming=", tma_load},
    {Owner::Pavo, "tma_store", "&target, &source", tma_store},
    {Owner::Pavo, "tma_store_wait", "n=", wait<tile::TmaStoreWait>},
    {Owner::Pavo, "wgmma", "x, y, acc=", wgmma},
    {Owner::Pavo, "wgmma_wait", "n=", wait<tile::WgmmaWait>},
};

}  // namespace

std::span<const Builtin> hardware_builtins() { return table; }

}  // namespace pavo::front
