// Where buffers and mbarriers lie in shared memory. Scratch space follows them.
#pragma once

#include "ir/thread.h"
#include "target/target.h"

namespace pavo::lowering {

class MemoryPlan {
 public:
  MemoryPlan(const tile::Kernel& kernel, const Target& target);

  /// The address of an element before the swizzle, which is how TMA and wgmma want it.
  Expr unswizzled(int buffer, const Expr& stage, const Exprs& indices) const;
  /// The address of an element.
  Expr address(int buffer, const Expr& stage, const Exprs& indices) const;
  /// From one column panel of a swizzled buffer to the next.
  int64_t panel_bytes(int buffer) const;

  Expr full_barrier(int pipe, const Expr& stage) const;
  Expr empty_barrier(int pipe, const Expr& stage) const;
  /// One of the author's own mbarriers.
  Expr mbarrier(int array, const Expr& index) const;
  /// For a role whose copies alternate: the mbarrier on which a copy waits for its turn, and the
  /// two words, stage and phase, in which a pipe's cursor is handed on with the turn.
  Expr turn_barrier(tile::OpId role, const Expr& copy) const;
  Expr turn_cursor(tile::OpId role, int pipe, bool producer) const;

  /// Where the ring of a dynamic schedule lies, if the kernel has one.
  const std::optional<thread::WorkLoop::Queue>& queue() const { return queue_; }

  std::optional<int64_t> software_barriers() const { return software_barriers_; }

  /// Adds an allocation at the end, and returns its offset.
  int64_t append(thread::Allocation allocation, int64_t alignment);
  const std::vector<thread::Allocation>& allocations() const { return allocations_; }
  int64_t bytes() const { return end_; }

 private:
  struct Placement {
    int64_t offset = 0;
    int64_t stage_bytes = 0;
  };
  const tile::Kernel& kernel_;
  std::vector<Placement> buffers_;
  std::vector<int64_t> barriers_;
  std::map<int, int64_t> mbarriers_;
  struct Turns {
    int64_t barriers = 0;
    int64_t cursors = 0;
  };
  std::map<tile::OpId, Turns> turns_;
  std::optional<thread::WorkLoop::Queue> queue_;
  std::optional<int64_t> software_barriers_;
  std::vector<thread::Allocation> allocations_;
  int64_t end_ = 0;
};

/// What the swizzle XORs the number of an element's 16-byte chunk with.
Expr swizzle_line(const tile::Buffer& buffer, const Exprs& indices);

inline int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

}  // namespace pavo::lowering
