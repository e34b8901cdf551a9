// The thread IR: what each thread of a block executes. The emitter spells it for a GPU and the
// simulator runs it, so the two cannot drift apart.
//
// A register holds one element and may be assigned many times. Most instructions take lists of
// registers: a whole tile's Add is one Map. Addresses are byte offsets, into the block's shared
// memory or from a tensor's first element. Integers here are I32 or I64 and wrap.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "algebra/layout.h"
#include "base/finding.h"
#include "ir/launch.h"
#include "ir/tile.h"

namespace pavo::thread {

using Reg = int;
using Regs = std::vector<Reg>;
using tile::absent;
using tile::Space;

struct Register {
  DType dtype = DType::I32;
  /// Registers allocated together form an array that starts at `first`. Narrow elements of an array
  /// share 32-bit words on the device, in order.
  Reg first = 0;
  /// Set for a literal, which is never assigned: the value of an integer, the bits of a float.
  std::optional<int64_t> literal;
};

struct Instruction;
using Block = std::vector<Instruction>;

// Registers.

struct Special {
  enum class Kind : uint8_t {
    ThreadIndex,
    /// ThreadIndex / `Program::lanes`, in a form that the assembler knows to be uniform.
    WarpIndex,
    ClusterRank,
    SharedBase,  ///< What descriptors add to an offset in shared memory. A multiple of 1024.
    /// A Bool that is true in one lane, in a form that the assembler knows to be so. The whole warp
    /// takes part.
    Elected,
  };
  Kind kind = Kind::ThreadIndex;
  Reg result = absent;
};
/// Copies all at once, so sources and results may overlap. It only renames: a wgmma result still in
/// flight may be moved, and stays in flight.
struct Move {
  Regs results;
  Regs sources;
};
/// results[i] = function(operands[0][i], operands[1][i], ...). Arithmetic is on I32, I64, F32 and
/// Bool; other types only Convert and Select. Integer division by zero gives an arbitrary value.
struct Map {
  Function function = Function::Convert;
  Regs results;
  std::vector<Regs> operands;
  /// No operand is negative, so division needs no correction towards the floor.
  bool non_negative = false;
};
/// Each lane receives the sources of lane `lane ^ mask`. The whole warp takes part, or for a mask
/// of 32 the whole wave.
struct Shuffle {
  Regs results;
  Regs sources;
  int mask = 0;
};

// Memory.

struct Address {
  Space space = Space::Global;
  int tensor = absent;
  Reg base = absent;
  int64_t offset = 0;
};
/// Consecutive elements, 16 bytes at most, aligned to their total size. Where the predicate is
/// false nothing is read and the results keep their values.
struct Load {
  Regs results;
  Address address;
  Reg predicate = absent;
  bool keeps_zeros = false;  ///< Those values are 0, as a range-checked load gives by itself.
};
struct Store {
  Regs sources;
  Address address;
  Reg predicate = absent;
};
struct Atomic {
  Function function = Function::Add;
  Reg source = absent;
  Address address;
  Reg predicate = absent;
};
/// ldmatrix of 1, 2 or 4 matrices of 8 x 8 16-bit elements, two registers a matrix. Lane 8m + r
/// gives the address of row r of matrix m. Lane l receives row l / 4, columns 2 (l % 4) and the
/// next; if transposed, column l / 4 of rows 2 (l % 4) and the next.
struct LoadMatrix {
  Regs results;
  Address address;
  bool transposed = false;
};
/// stmatrix, the inverse of LoadMatrix.
struct StoreMatrix {
  Regs sources;
  Address address;
  bool transposed = false;
};
/// cp.async of 4, 8 or 16 aligned bytes. Where the predicate is false, zeros arrive.
struct CopyAsync {
  Address target;
  Address source;
  int bytes = 16;
  Reg predicate = absent;
  /// If present, there is no predicate: only this many bytes are read, and the rest arrive as
  /// zeros.
  Reg bytes_read = absent;
  /// AMD's direct-to-LDS load, of 4 bytes. The target is the same in the whole wave, and lane l
  /// writes 4 l bytes past it.
  bool direct = false;
};
/// One box of `Launch::tensor_maps[map]`, whose bytes complete on the mbarrier at `barrier`.
struct TmaLoad {
  int map = 0;
  Regs coordinates;  ///< One an axis of the map, outermost first.
  Address target;
  Address barrier;
  /// If present, a bit mask of cluster ranks: each gets the box and the signal at these offsets.
  Reg ranks = absent;
  bool streaming = false;
};
struct TmaStore {
  int map = 0;
  Regs coordinates;
  Address source;
};

// Tensor cores. `target/matrix.h` says which element each register of each thread is.

/// One warp's mma.sync, or one wave's MFMA.
struct Mma {
  int instruction = 0;  ///< Index into `matrix_instructions()`.
  Regs results;
  Regs left;
  Regs right;
  Regs accumulator;
};
/// One warpgroup's wgmma.mma_async, 64 x n, with n twice the number of results.
struct Wgmma {
  int instruction = 0;
  Regs results;
  Regs left;                     ///< Empty if `left_descriptor` is present.
  Reg left_descriptor = absent;  ///< I64, as `target/descriptor.h` describes.
  Reg right_descriptor = absent;
  bool left_transposed = false;  ///< The factor is M- or N-major in memory, not K-major.
  bool right_transposed = false;
  Regs accumulator;  ///< Empty means 0.
};

// Synchronisation.

/// The queues of a thread's unfinished instructions.
enum class Queue : uint8_t { Copy, TmaStore, Wgmma };
/// Closes a group of the instructions issued since the last.
struct CommitGroup {
  Queue queue = Queue::Copy;
};
/// Waits for all but the newest `pending` groups; for TMA stores, until they have read their
/// source.
struct WaitGroups {
  Queue queue = Queue::Copy;
  int pending = 0;
  /// AMD counts instructions, not groups. At least this many direct loads are newer than those
  /// waited for.
  int newer_loads = 0;
};
struct Fence {
  enum class Kind : uint8_t {
    AsyncProxy,   ///< Orders this thread's ordinary shared accesses before later TMA and wgmma.
    WgmmaIssue,   ///< wgmma.fence: registers written so far may feed a wgmma.
    BarrierInit,  ///< Publishes mbarrier initialisation to the cluster.
  };
  Kind kind = Kind::AsyncProxy;
};
/// No instruction: it stops the device compiler from moving uses of a wgmma's results above here.
struct Pin {
  Regs registers;
  /// Also shows the assembler a use of the registers, which is never executed. If a wgmma is the
  /// only user of a factor that a loop leaves alone, ptxas 13.0 may overwrite it within the loop.
  bool uses = false;
};
struct Barrier {
  enum class Scope : uint8_t { Warp, Named, Cluster };
  Scope scope = Scope::Named;
  Reg id = absent;  ///< For Named, with the number of threads that meet there.
  int threads = 0;
  /// Added by the compiler for its scratch memory. The simulator lets it order nothing else, so it
  /// cannot hide a missing `pv.sync()`.
  bool scratch_only = false;
  bool waits = true;  ///< False for bar.arrive.
};
struct MbarrierInit {
  Address barrier;
  int count = 1;
};
/// Adds to the bytes that the current phase waits for, without arriving.
struct MbarrierExpect {
  Address barrier;
  int64_t bytes = 0;
};
struct MbarrierArrive {
  Address barrier;
  Reg rank = absent;  ///< If present, the block of the cluster whose barrier is meant.
  /// cp.async.mbarrier.arrive: no arrival of its own, but the phase also waits for this thread's
  /// CopyAsyncs so far.
  bool for_copies = false;
};
/// Waits until the phase of this parity is over. Parity 1 of a fresh barrier passes at once.
struct MbarrierWait {
  Address barrier;
  Reg parity = absent;
};
/// setmaxnreg.
struct SetRegisters {
  int count = 0;
  bool increase = false;
};

using tile::Hint;

// Control.

struct If {
  Reg condition = absent;
  Block then;
  Block otherwise;
};
/// for (counter = start; counter < stop; counter += step), with > if descending.
struct Loop {
  Reg counter = absent;
  Reg start = absent;
  Reg stop = absent;
  Reg step = absent;
  bool descending = false;
  Block body;
};
/// Runs the body with `number` set to each unit of work that is dealt to this cluster: the one of
/// its own number or, in a persistent launch, every one that is congruent to it.
struct WorkLoop {
  /// With this, a cluster takes its later units from a counter that all clusters share. One thread
  /// draws each and hands it to the others through a ring. Any dealing is as right as any other, so
  /// the simulator deals the work itself, and the ring is in device code alone.
  struct Queue {
    static constexpr int stages = 2;
    int64_t barriers = 0;  ///< For each stage a full and an empty mbarrier.
    int64_t numbers = 0;   ///< For each stage an I64.
    Reg draws = absent;    ///< Whether this is the thread that draws; absent if it never is.
    bool whole_warps = true;
  };

  Reg number = absent;
  Reg count = absent;
  /// If present, the number of this launch's first cluster: a huge grid takes several launches.
  Reg first = absent;
  Block body;
  std::optional<Queue> queue;
};

/// Writes pieces[0], values[0], pieces[1], ... and a newline.
struct Print {
  std::vector<std::string> pieces;
  Regs values;
};

// Ghosts: facts for the simulator that lowering would otherwise erase.

/// Instructions that the emitter drops, and that a run without checks skips. The instructions below
/// occur only inside one.
struct Ghost {
  Block body;
};
/// This thread starts an item, or with no coordinates ends one.
struct ItemMark {
  Regs coordinates;
};
/// The instruction's tile operation, a Require or an access, fails wherever `holds` is false.
struct Check {
  Reg holds = absent;
  FindingKind kind = FindingKind::Bounds;
  Print message;
  Regs element;
};
/// This warp takes or gives up a slot. Acquire and Wait set `sequence`, which names the slot.
struct SlotMark {
  tile::PipeAction action = tile::PipeAction::Acquire;
  int pipe = 0;
  Reg sequence = absent;
};
/// The instruction's tile operation is about to use this slot, which the warp must hold.
struct SlotUse {
  int pipe = 0;
  Reg sequence = absent;
  bool producer = false;  ///< The slot came from Acquire.
};
/// This thread's share of the operands of a tile::AssertTags. The assertion is judged once the
/// whole role copy has passed here; nobody waits.
struct Observe {
  struct Operand {
    tile::Shape shape;
    Regs elements;
    Regs positions;  ///< The row-major position of each element in `shape`; negative for padding.
  };
  std::vector<Operand> operands;
  Regs captures;
};

using Action = std::variant<Special, Move, Map, Shuffle, Load, Store, Atomic, LoadMatrix,
                            StoreMatrix, CopyAsync, TmaLoad, TmaStore, Mma, Wgmma, CommitGroup,
                            WaitGroups, Fence, Pin, Barrier, MbarrierInit, MbarrierExpect,
                            MbarrierArrive, MbarrierWait, SetRegisters, Hint, If, Loop, WorkLoop,
                            Print, Ghost, ItemMark, Check, SlotMark, SlotUse, Observe>;

struct Instruction {
  Action action;
  /// The tile operation that this helps to carry out, or absent. A Loop that comes from a tile::For
  /// counts that loop's variable.
  tile::OpId origin = absent;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&action);
  }
};

/// A stretch of the block's shared memory.
struct Allocation {
  enum class Kind : uint8_t {
    Buffer,
    Scratch,
    Barriers,  ///< Mbarriers of 8 bytes each.
    State,     ///< The compiler's own, and unlike the others kept from item to item.
  };
  Kind kind = Kind::Buffer;
  std::string name;
  int64_t offset = 0;
  int64_t bytes = 0;
  int buffer = absent;  ///< Index into `tile::Kernel::buffers`.
  int pipe = absent;    ///< Of a buffer's stage or of barriers: a full and an empty one a stage.
  int stage = 0;
};

/// The layout that a named tile was given.
struct TileLayout {
  tile::ValueId value = absent;
  std::string name;
  int line = 0;
  Layout layout;
};

struct Program {
  std::string name;
  Launch launch;
  /// The register that holds each of `launch.arguments`; absent for tensors and tensor maps.
  Regs arguments;
  /// The threads that execute as one: a warp, or 64 if every team is whole waves.
  int lanes = tile::warp_size;
  /// For each tensor that is reached through a range-checked buffer, the register with its length
  /// in bytes, which is below 2^31. Empty if none is.
  Regs tensor_bytes;
  /// If the chip has no named barriers and roles need some: where 8 bytes for each lie in shared
  /// memory.
  std::optional<int64_t> software_barriers;
  std::vector<Register> registers;
  std::vector<Allocation> allocations;
  std::vector<TileLayout> layouts;
  Block body;
};

}  // namespace pavo::thread
