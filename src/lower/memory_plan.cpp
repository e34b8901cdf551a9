#include "lower/memory_plan.h"

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

using Kind = thread::Allocation::Kind;
constexpr int64_t mbarrier_bytes = 8;
constexpr int64_t cursor_bytes = 8;
constexpr int64_t swizzle_alignment = 1024;
constexpr int64_t tma_alignment = 128;

void check_swizzle(const tile::Buffer& buffer) {
  const size_t rank = buffer.shape.size();
  if (rank >= 2 && buffer.shape[rank - 2] % 8 == 0 &&
      buffer.shape.back() * size_in_bytes(buffer.dtype) % buffer.swizzle == 0) {
    return;
  }
  throw UserError(FindingKind::Type, buffer.span,
                  text("a {} tile of shape ({}) cannot have a {}-byte swizzle", name(buffer.dtype),
                       join(buffer.shape), buffer.swizzle),
                  text("it needs a multiple of 8 rows, each a multiple of {} elements long",
                       buffer.swizzle / size_in_bytes(buffer.dtype)));
}

}  // namespace

MemoryPlan::MemoryPlan(const tile::Kernel& kernel, const Target& target)
    : kernel_(kernel), buffers_(kernel.buffers.size()) {
  // The most strictly aligned go first, which wastes least.
  for (const bool swizzled : {true, false}) {
    for (int index = 0; index < static_cast<int>(kernel.buffers.size()); ++index) {
      const tile::Buffer& buffer = kernel.buffers[index];
      if ((buffer.swizzle != 0) != swizzled) continue;
      if (swizzled) check_swizzle(buffer);
      const int64_t alignment = swizzled ? swizzle_alignment : tma_alignment;
      const int64_t bytes = tile::element_count(buffer.shape) * size_in_bytes(buffer.dtype);
      buffers_[index] = {round_up(end_, alignment), round_up(bytes, alignment)};
      const int stages = buffer.pipe == tile::absent ? 1 : kernel.pipes[buffer.pipe].stages;
      for (int stage = 0; stage < stages; ++stage) {
        append({Kind::Buffer, buffer.name, 0, bytes, index, buffer.pipe, stage}, alignment);
      }
    }
  }
  for (int index = 0; index < static_cast<int>(kernel.pipes.size()); ++index) {
    const tile::Pipe& pipe = kernel.pipes[index];
    barriers_.push_back(append(
        {Kind::Barriers, pipe.name, 0, 2 * mbarrier_bytes * pipe.stages, tile::absent, index},
        2 * mbarrier_bytes));
  }
  for (int index = 0; index < static_cast<int>(kernel.barriers.size()); ++index) {
    const tile::BarrierArray& array = kernel.barriers[index];
    if (array.kind != tile::BarrierArray::Kind::Mbarrier) continue;
    mbarriers_[index] =
        append({Kind::Barriers, array.name, 0, mbarrier_bytes * array.length}, mbarrier_bytes);
  }
  for (const tile::OpId id : tile::roles(kernel)) {
    const tile::Role& role = *kernel.op(id).as<tile::Role>();
    if (!role.alternate || kernel.pipes.empty()) continue;
    const std::string name = role.name + "'s turn";
    const auto cursors = 2 * static_cast<int64_t>(kernel.pipes.size());
    turns_[id] = {append({Kind::Barriers, name, 0, mbarrier_bytes * role.copies}, mbarrier_bytes),
                  append({Kind::State, name, 0, cursor_bytes * cursors}, cursor_bytes)};
  }
  if (!target.has_barrier_hardware) {
    // The work is then dealt in turn, which is one of the orders that a dynamic schedule allows.
    if (tile::roles(kernel).empty()) return;
    software_barriers_ =
        append({Kind::State, "the roles' barriers", 0, mbarrier_bytes * target.named_barriers},
               mbarrier_bytes);
  } else if (kernel.op(kernel.grid).as<tile::Grid>()->schedule == tile::Grid::Schedule::Dynamic) {
    constexpr int64_t stages = thread::WorkLoop::Queue::stages;
    queue_ = {
        append({Kind::Barriers, "the work queue", 0, 2 * mbarrier_bytes * stages}, mbarrier_bytes),
        append({Kind::State, "the work queue", 0, 8 * stages}, 8)};
  }
}

int64_t MemoryPlan::append(thread::Allocation allocation, int64_t alignment) {
  allocation.offset = round_up(end_, alignment);
  end_ = allocation.offset + allocation.bytes;
  return allocations_.emplace_back(std::move(allocation)).offset;
}

int64_t MemoryPlan::panel_bytes(int index) const {
  const tile::Buffer& buffer = kernel_.buffers[index];
  return buffer.shape[buffer.shape.size() - 2] * buffer.swizzle;
}

Expr MemoryPlan::unswizzled(int index, const Expr& stage, const Exprs& indices) const {
  const tile::Buffer& buffer = kernel_.buffers[index];
  const int element = size_in_bytes(buffer.dtype);
  Expr address = buffers_[index].offset + stage * buffers_[index].stage_bytes;
  const auto rank = static_cast<int>(indices.size());
  int64_t stride = element;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (buffer.swizzle == 0 || axis < rank - 2) {
      address = address + indices[axis] * stride;
    } else if (axis == rank - 2) {
      address = address + indices[axis] * buffer.swizzle;
    } else {
      const int columns = buffer.swizzle / element;
      address = address + indices[axis] / columns * panel_bytes(index) +
                indices[axis] % columns * element;
    }
    stride *= buffer.shape[axis];
  }
  return address;
}

Expr swizzle_line(const tile::Buffer& buffer, const Exprs& indices) {
  return indices[indices.size() - 2] / (128 / buffer.swizzle) % (buffer.swizzle / 16);
}

// The same as `swizzled` in target/descriptor.h, but worked on the indices, where it simplifies.
Expr MemoryPlan::address(int index, const Expr& stage, const Exprs& indices) const {
  const tile::Buffer& buffer = kernel_.buffers[index];
  Expr plain = unswizzled(index, stage, indices);
  if (buffer.swizzle == 0) return plain;
  const int element = size_in_bytes(buffer.dtype);
  const Expr within_row = indices.back() % (buffer.swizzle / element) * element;
  const Expr line = swizzle_line(buffer, indices);
  return plain - within_row + bit_xor(within_row / 16, line) * 16 + within_row % 16;
}

Expr MemoryPlan::full_barrier(int pipe, const Expr& stage) const {
  return barriers_[pipe] + stage * (2 * mbarrier_bytes);
}

Expr MemoryPlan::mbarrier(int array, const Expr& index) const {
  return mbarriers_.at(array) + index * mbarrier_bytes;
}

Expr MemoryPlan::turn_barrier(tile::OpId role, const Expr& copy) const {
  return turns_.at(role).barriers + copy * mbarrier_bytes;
}

Expr MemoryPlan::turn_cursor(tile::OpId role, int pipe, bool producer) const {
  return turns_.at(role).cursors + (2 * pipe + (producer ? 1 : 0)) * cursor_bytes;
}

Expr MemoryPlan::empty_barrier(int pipe, const Expr& stage) const {
  return full_barrier(pipe, stage) + mbarrier_bytes;
}

}  // namespace pavo::lowering
