// The tile IR: a kernel after constants and helpers are resolved, in structured SSA form.
//
// A value is an immutable tile of static shape; a scalar is a tile of rank 0. Views do not survive
// the front end: a load or store names a tensor or buffer, an index for each of its axes, and a
// mask. So `pv.load(a.tile((i, k), (64, 32)))` is
//
//   load a[i + rows, k + cols] if (0 <= i + rows < M) & (0 <= k + cols < K) else 0
//
// with `rows` of shape (64, 1) and `cols` of shape (1, 32). Only TMA and wgmma keep boxes.
//
// Wherever an operation takes several tiles they broadcast as in NumPy, so each operand is a scalar
// or has the result's rank, with extent 1 where it repeats. Types never convert implicitly.
// Integer arithmetic, indices and loop bounds have type Index, and arithmetic on floats is done in
// F16, BF16 or F32.
#pragma once

#include <array>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "algebra/layout.h"
#include "ir/contract.h"
#include "ir/function.h"

namespace pavo::tile {

using ValueId = int;
using OpId = int;
using Values = std::vector<ValueId>;
using Shape = std::vector<int64_t>;
/// An optional id that is not there.
constexpr int absent = -1;
/// The threads of a warp, on every target. A wave of 64 lanes is two warps.
constexpr int warp_size = 32;

struct Value {
  DType dtype = DType::Index;
  Shape shape;
  /// A scalar that may differ between the threads of a role copy. Tiles never do.
  bool per_thread = false;
  std::string name;       ///< The variable that it was first bound to, if any.
  OpId definer = absent;  ///< The operation whose result or region argument this is.
  /// `pv.with_layout`, on the result of a Convert that keeps the type. Empty if not pinned.
  Layout layout;
};

struct Region {
  Values arguments;
  std::vector<OpId> ops;
  Values yields;
};

/// `pv.shared`. With a swizzle, the last two axes are stored as column panels that many bytes wide.
struct Buffer {
  std::string name;  ///< Such as "staging" or "pipe.a".
  Span span;
  DType dtype = DType::F32;
  Shape shape;
  int swizzle = 0;
  int pipe = absent;  ///< A pipe's buffer exists once for each stage.
};

struct Pipe {
  std::string name;
  Span span;
  int stages = 1;
};

/// `pv.mbarrier` or `pv.named_barrier`: hardware barriers whose protocol is the author's own. They
/// are set up once for each block, so their phases run on from item to item.
struct BarrierArray {
  enum class Kind : uint8_t { Mbarrier, Named };
  std::string name;
  Span span;
  Kind kind = Kind::Mbarrier;
  int length = 1;
  int count = 1;  ///< An mbarrier's arrivals in each phase; the threads that meet at a named one.
};

/// One barrier of an array. A Require shows that the index is in bounds.
struct BarrierRef {
  int array = absent;
  ValueId index = absent;
};

enum class Space : uint8_t { Global, Shared };

/// A whole tensor parameter or buffer.
struct Memory {
  Space space = Space::Global;
  int index = 0;          ///< Into `Contract::tensors` or `Kernel::buffers`.
  ValueId slot = absent;  ///< For a pipe's buffer: the result of the Acquire or Wait that gave it.
};

/// Elements of a memory. Every unmasked index must be in bounds.
struct Elements {
  Memory memory;
  Values indices;  ///< One for each axis of the memory.
  ValueId mask = absent;
};

/// A box of a memory. One of a tensor is clipped to the tensor; one of a buffer must lie inside.
struct Box {
  Memory memory;
  Values origin;  ///< A scalar for each axis of the memory.
  /// The axis of the memory that each axis of the box runs along: (1, 0) is a transposed matrix.
  std::vector<int> axes;
  Shape shape;
  /// A box of a slice is also clipped to the coordinates below `stop` on this axis of the tensor.
  /// A Require shows that it does not start before the slice.
  int sliced_axis = absent;
  ValueId stop = absent;
};

// Values from nowhere.

/// Fills the result. `real` is for float types, `integer` for the others.
struct Constant {
  int64_t integer = 0;
  double real = 0;
};
/// An Index scalar: an expression over the dims alone.
struct Dimension {
  Expr extent;
};
struct ScalarArgument {
  int index = 0;
};
/// 0, 1, ... along the result's one axis.
struct Arange {};
struct ThreadId {};

// Values from values.

struct Map {
  Function function = Function::Convert;
  Values operands;
};
/// Broadcasts, transposes, slices, and adds or drops unit axes. Along its axis a, the operand is
/// read at `axes[a].offset`, plus the result's coordinate on `axes[a].from` if that is not absent.
struct Rearrange {
  struct Axis {
    int from = absent;
    int64_t offset = 0;
  };
  ValueId operand = absent;
  std::vector<Axis> axes;
};
/// Removes `axis` with Add, Max or Min. The operand's type is F32 or Index.
struct Reduce {
  Function function = Function::Add;
  ValueId operand = absent;
  int axis = 0;
};
/// The inclusive running Add, Max or Min along `axis`. The operand's type is F32 or Index.
struct Scan {
  Function function = Function::Add;
  ValueId operand = absent;
  int axis = 0;
};
/// The scalar of the thread whose number differs by `^ mask`, below 32. Whole warps take part.
struct Shuffle {
  ValueId operand = absent;
  int mask = 0;
};
/// The sequence that holds a row or an item, as `ir/offsets.h` describes. Both are Index scalars.
struct Search {
  int tensor = 0;
  ValueId position = absent;
  int64_t size = 0;
};
/// accumulator (m, n) + left (m, k) @ right (k, n). The factors have one float type; the sum is
/// F32.
struct Mma {
  ValueId left = absent;
  ValueId right = absent;
  ValueId accumulator = absent;
};

// Memory. A tile is moved by the enclosing role copy as a whole. If the operation is per-thread,
// each thread moves its own element; otherwise a scalar is read by all and written by the first.

/// The result has the memory's type. `other`, of that type, fills masked elements; absent means 0.
struct Load {
  Elements source;
  ValueId other = absent;
};
struct Store {
  Elements target;
  ValueId value = absent;
  Shape shape;  ///< What the indices, mask and value broadcast to.
};
/// Combines `value` into a tensor or buffer with Add, Max or Min, atomically. It has no result.
struct Atomic {
  Function function = Function::Add;
  Elements target;
  ValueId value = absent;
  Shape shape;
};
/// Masked elements of the source, a tensor, arrive as 0. The target, a buffer, has no mask.
struct CopyAsync {
  Elements target;
  Elements source;
  Shape shape;
};
struct CopyCommit {};
struct CopyWait {
  int pending = 0;
};
struct TmaLoad {
  Box target;
  Box source;
  int multicast = absent;  ///< An axis of the grid.
  /// The mbarrier on which the bytes complete, if the target is not in a pipe.
  BarrierRef barrier;
  bool streaming = false;  ///< A hint that L2 should drop these bytes first.
};
struct TmaStore {
  Box target;
  Box source;
};
struct TmaStoreWait {
  int pending = 0;
};
/// As Mma, but one asynchronous group. The left factor is a tile or a box of a buffer.
struct Wgmma {
  std::variant<ValueId, Box> left;
  Box right;
  ValueId accumulator = absent;  ///< Absent means 0.
};
struct WgmmaWait {
  int pending = 0;
};

// Synchronisation.

struct Sync {};
enum class PipeAction : uint8_t { Acquire, Commit, Wait, Release };
/// Acquire and Wait have one result, the slot, which only `Memory::slot` may use.
struct PipeCall {
  PipeAction action = PipeAction::Acquire;
  int pipe = 0;
};

/// On an mbarrier, every thread waits, and whoever would store a scalar arrives: the first thread,
/// or each thread if the operation is per-thread. On a named barrier whole warps do both, and to
/// wait is to arrive as well.
struct BarrierCall {
  bool waits = false;
  BarrierRef barrier;
  ValueId parity = absent;  ///< Of the mbarrier's phase that a wait outlasts, modulo 2.
  int64_t bytes = 0;        ///< What an arrival on an mbarrier also tells it to expect from TMA.
};

/// Advice to AMD's schedulers, in the compiler and in the chip. It changes no result.
struct Hint {
  enum class Kind : uint8_t {
    Priority,  ///< `count` is the level.
    Barrier,   ///< No instruction is moved across.
    // The next `count` instructions should be of one kind.
    Mma,
    Arithmetic,
    GlobalLoad,
    GlobalStore,
    SharedLoad,
    SharedStore,
  };
  static constexpr std::array<std::string_view, 8> names = {
      "priority",    "barrier",      "mma",         "arithmetic",
      "global_load", "global_store", "shared_load", "shared_store"};

  Kind kind = Kind::Barrier;
  int count = 0;
};

// Control. Regions are in `Op::regions`.

/// One region. Its arguments are the loop variable, then the carried values, which start as
/// `initial`, are replaced by the region's yields, and end as the results. Python's `range` rules.
struct For {
  ValueId start = absent;
  ValueId stop = absent;
  ValueId step = absent;  ///< A nonzero Constant, or a value that a Require shows positive.
  Values initial;
};
/// Two regions, then and else. The results are the yields of the one that runs.
struct If {
  ValueId condition = absent;
};
/// One region, whose arguments are the item's coordinates. An extent of 0 or less gives no items.
struct Grid {
  enum class Schedule : uint8_t { OneItemPerBlock, Persistent, Dynamic };
  Exprs extents;  ///< Over the dims and scalar parameters.
  Shape cluster;  ///< One entry an axis. Extents are padded to whole clusters.
  Schedule schedule = Schedule::OneItemPerBlock;
  Expr group = 1;  ///< Like an extent. It decides only the order of the items.
};
/// A child of the Grid, after nothing with an effect. An item for which the condition holds ends
/// here, and counts as no item: copies that alternate take no turn on it.
struct Skip {
  ValueId condition = absent;
};
/// One region, whose argument is the copy's number. Roles take the block's warps in their order.
struct Role {
  std::string name;
  int warps = 4;
  int copies = 1;
  int registers = 0;  ///< 0 if not given.
  bool alternate = false;
};

// Ghosts, which leave no trace in device code.

/// A condition that the language imposes: where `mask` holds, low <= value < high, or for NonZero,
/// value != 0. An absent bound is no bound. Operands broadcast to `shape`.
struct Require {
  enum class Reason : uint8_t { InBounds, NonZero, InRange };
  Reason reason = Reason::InBounds;
  std::string subject;  ///< What `value` is, such as "the index on axis 0 of `w`" or "the divisor".
  ValueId value = absent;
  ValueId low = absent;
  ValueId high = absent;
  ValueId mask = absent;
  Shape shape;
};
/// `pv.assert_tags`. Each variable of `predicate` is a dim or is listed here.
struct AssertTags {
  struct FieldUse {
    Expr variable;
    int operand = 0;
    FieldId field = 0;
  };
  struct Capture {
    Expr variable;
    ValueId value = absent;  ///< An Index or Bool scalar.
  };
  Values operands;
  Shape shape;
  Expr predicate;
  std::vector<FieldUse> fields;
  std::vector<Capture> captures;
};

/// `pv.print`: the label, then each value. A tile prints a line an element, with its coordinates.
struct Print {
  std::string label;
  Values values;
};

using Action =
    std::variant<Constant, Dimension, ScalarArgument, Arange, ThreadId, Map, Rearrange, Reduce,
                 Scan, Mma, Load, Store, Atomic, CopyAsync, CopyCommit, CopyWait, TmaLoad, TmaStore,
                 TmaStoreWait, Wgmma, WgmmaWait, Sync, PipeCall, For, If, Grid, Role, Require,
                 AssertTags, Print, BarrierCall, Shuffle, Search, Skip, Hint>;

struct Op {
  Action action;
  Span span;
  Values results;
  std::vector<Region> regions;
  OpId parent = absent;
  /// An operand is per-thread, or a per-thread condition or loop bound encloses this operation.
  /// Of the operations with effects only barriers and those on scalars may be per-thread.
  bool per_thread = false;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&action);
  }
};

/// The body is operations on scalars without effects, then one Grid. Roles are children of the
/// Grid; if there are any, its other children are scalar code without stores, which all roles run.
struct Kernel {
  std::string name;
  Span span;
  Contract contract;
  /// The kernel of the same file that takes the launches which this one cannot, if any.
  std::string fallback;
  int warps = 4;  ///< Of the whole block; with roles, their total.
  std::vector<Buffer> buffers;
  std::vector<Pipe> pipes;
  std::vector<BarrierArray> barriers;
  std::vector<Value> values;
  std::vector<Op> ops;  ///< In program order: an operation comes before those in its regions.
  Region body;
  OpId grid = absent;

  const Value& value(ValueId id) const { return values.at(id); }
  const Op& op(OpId id) const { return ops.at(id); }
  const Op& definer(ValueId id) const { return op(value(id).definer); }
};

/// The fields that each reduction, product or accumulating Map consumes. The prover works them out
/// for all shapes at once, since a run cannot: at K = 1 nothing varies along k.
using ConsumedFields = std::map<OpId, std::vector<FieldId>>;

}  // namespace pavo::tile
