// A record of each access to memory: who made it, when it finished, and what it is ordered before.
#pragma once

#include <deque>
#include <vector>

#include "sim/check/phases.h"

namespace pavo::sim {

enum class AccessKind : uint8_t {
  Load,
  LoadMatrix,
  Store,
  Atomic,
  CopyAsync,
  // These go through the asynchronous proxy.
  TmaLoad,
  TmaStore,
  Wgmma,
};

/// A slot of a pipe, numbered within its item.
struct Slot {
  int pipe = absent;
  int64_t sequence = 0;
  bool operator==(const Slot&) const = default;
};

/// 0 is no access.
using RecordId = uint32_t;

/// The accesses of one warp's operation, between two of its synchronisations.
struct Record {
  static constexpr Epoch unfinished = UINT32_MAX;

  OpId op = absent;
  AccessKind kind = AccessKind::Load;
  /// It moves a tile, so the author may not count on which thread of the role copy did it.
  bool any_thread = false;
  uint16_t warp = 0;
  Epoch epoch = 0;  ///< In which its threads knew it to be finished.
  /// It is also finished once this component has reached `phase`.
  uint16_t component = 0;
  Epoch phase = unfinished;
  uint32_t unit = 0;          ///< Different for every unit of work that has been run.
  uint32_t place = 0;         ///< See `Accesses::place`.
  int32_t sequence = absent;  ///< Of the slot that it uses.

  bool is_async_proxy() const { return kind >= AccessKind::TmaLoad; }
  /// The warp acts as one, and lane 0 stands for it.
  bool is_collective() const { return kind == AccessKind::LoadMatrix || kind == AccessKind::Wgmma; }
  bool operator==(const Record&) const = default;
};

class Accesses {
 public:
  Accesses(const Run& run, const Clocks& clocks, Phases& phases);

  void begin_cluster(size_t units);
  /// Fails if the warp has unfinished instructions.
  void exit(const Warp& warp) const;

  const Record& operator[](RecordId id) const { return records_[id]; }
  /// For the instruction that the warp is executing. A TMA load gives its mbarrier.
  RecordId record(const Warp& warp, AccessKind kind, int mbarrier);
  Place place(RecordId id, int lane) const;
  RecordId next_id() const { return static_cast<RecordId>(records_.size()); }

  void commit(const Warp& warp, thread::Queue queue);
  void wait(const Warp& warp, thread::Queue queue, int pending);
  void complete_copies_on(const Warp& warp, int mbarrier);

  void note_slot(const Warp& warp, Slot slot);
  /// The slots that the warp's present operation uses.
  std::span<const Slot> slots(const Warp& warp) const;
  /// An unfinished wgmma or TMA store of the warp that reads the slot, or 0.
  RecordId unfinished_reader(const Warp& warp, Slot slot) const;

 private:
  using GroupCounts = std::array<uint32_t, warp_size>;
  struct Unfinished {
    RecordId id = 0;
    LaneMask lanes = 0;
    GroupCounts groups;  ///< How many each lane had committed before.
    std::vector<Slot> slots;
  };
  struct Queue {
    std::deque<Unfinished> unfinished;
    GroupCounts groups = {};
  };
  struct State {
    RecordId last = 0;
    uint32_t place = 0;
    uint64_t place_progress = 0;
    LaneMask place_lanes = 0;
    std::array<Queue, 3> queues;
    std::vector<Slot> slots;
    OpId slots_op = absent;
    uint64_t slots_progress = 0;
  };

  void enqueue(const Warp& warp, thread::Queue queue, RecordId id);

  const Run& run_;
  const Clocks& clocks_;
  Phases& phases_;
  std::vector<bool> moves_tile_;  ///< By operation.
  std::vector<Record> records_;
  std::vector<Place> places_;
  std::vector<State> warps_;
  uint32_t first_unit_ = 0;
  uint32_t next_unit_ = 0;
};

}  // namespace pavo::sim
