// What the lowering knows while it walks a kernel.
#pragma once

#include <map>

#include "ir/tile_queries.h"
#include "lower/assign_layouts.h"
#include "lower/builder.h"
#include "lower/memory_plan.h"

namespace pavo::lowering {

using tile::OpId;
using tile::Space;
using tile::ValueId;

/// An element of a tile, as coordinates over the team's thread variable.
using Point = Exprs;
using Points = std::vector<Point>;

/// A tile or scalar in registers.
struct Held {
  Layout layout;
  Regs regs;
  Interval range;  ///< Of an integer's elements.
  int depth = 0;   ///< Of the block in which the registers get their values.
};

/// A position in a pipe's ring. The registers change as the ring turns.
struct Cursor {
  Reg stage = absent;
  Reg phase = absent;
};

/// The threads that run the code being lowered: one role's copies, or the whole block.
struct Crew {
  OpId role = absent;
  tile::Team team;
  bool first_thread_only = false;
  Expr thread;  ///< Within the copy.
  Expr warp;    ///< Within the copy, and known to the assembler as uniform. In a wave, its first.
  Expr copy;
  Expr barrier;  ///< The number of the copy's named barrier.
  Expr scratch;  ///< The address of the copy's scratch memory.
  int64_t scratch_bytes = 0;
  std::map<std::pair<int, tile::PipeAction>, Cursor> cursors;

  /// The registers of the wgmma factors so far, by the names of their variables.
  std::multimap<std::string, Regs> factors;

  /// Whether this is the thread that acts for the copy.
  Expr is_leader() const { return first_thread_only ? Expr(1) : equal(thread, 0); }
};

struct Slot {
  Expr stage;
  Reg sequence = absent;
  bool producer = false;
};

struct Context {
  Context(const tile::Kernel& kernel, const Target& target, Variant variant,
          thread::Program& program)
      : kernel(kernel),
        target(target),
        variant(variant),
        program(program),
        forms(kernel),
        needs(find_needs(kernel, forms)),
        layouts(assign_layouts(kernel, target, variant, forms, needs)),
        memory(kernel, target),
        builder(program) {}

  const tile::Kernel& kernel;
  const Target& target;
  Variant variant;
  thread::Program& program;

  Forms forms;
  Needs needs;
  Layouts layouts;
  MemoryPlan memory;
  Builder builder;

  /// The dims and strides, as expressions over the launch's arguments.
  ExprMap<Expr> parameters;
  Regs scalar_arguments;
  /// For each tensor, what its address is known to be a multiple of.
  std::vector<int64_t> alignment;
  Expr block_thread;
  Expr cluster_rank;
  Expr shared_base;

  Crew crew;
  /// For each open loop, outermost first, the depth of the block that it is in.
  std::vector<int> loop_depths;
  std::map<ValueId, Held> held;
  /// The integer and bool scalars that are leaves of forms.
  std::map<ValueId, Expr> scalars;
  std::map<ValueId, Slot> slots;

  tile::Team team(OpId role) const { return tile::team_of(kernel, role, program.lanes); }
  const tile::Op& op() const { return kernel.op(builder.origin); }
  ValueId result() const { return op().results.at(0); }
  const tile::Shape& shape(ValueId value) const { return kernel.value(value).shape; }
  const tile::Grid& grid() const { return *kernel.op(kernel.grid).as<tile::Grid>(); }
};

}  // namespace pavo::lowering
