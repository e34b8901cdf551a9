// The shadow and the history of each element of shared and global memory.
#pragma once

#include <unordered_map>
#include <vector>

#include "sim/check/promises.h"
#include "sim/check/races.h"

namespace pavo::sim {

class ShadowMemory {
 public:
  ShadowMemory(Run& run, Shadows& shadows, const Clocks& clocks, Accesses& accesses);

  void begin_cluster();
  /// The calls that follow are for the instruction that this warp is executing.
  void begin(const Warp& warp, AccessKind kind, int mbarrier = absent);

  /// `count` consecutive elements of `bytes` bytes each.
  void read_shared(int lane, int64_t address, int bytes, int count, Shadow* shadows);
  void write_shared(int lane, int rank, int64_t address, int bytes, int count,
                    const Shadow* shadows);
  /// `into` is the allocation that an asynchronous copy is bound for, or absent.
  Shadow read_tensor(int lane, int tensor, int64_t offset, int into);
  void write_tensor(int lane, int tensor, int64_t offset, Shadow shadow);
  /// `at` is an address in shared memory or an offset in the tensor.
  void update(int lane, const thread::Atomic& atomic, int64_t at, Shadow shadow);

  /// Nothing is known of what the buffer holds now, in any block.
  void forget(int buffer) { forgotten_[buffer] = accesses_.next_id(); }

  /// At the end of a launch: checks that the outputs are written, and those that could still
  /// change.
  void judge_outputs();

 private:
  struct Cell {
    Shadow shadow;
    History history;
  };
  static constexpr int page_bits = 6;
  using Page = std::array<Cell, 1 << page_bits>;
  /// Only the pages that are touched exist, so a tensor can be of any size.
  struct Tensor {
    std::unordered_map<int64_t, Page> pages;
    int64_t last_number = 0;
    Page* last = nullptr;
    bool has_atomics = false;
    std::vector<int64_t> deferred;  ///< Written elements that are judged at the end.

    Cell& operator[](int64_t offset);
  };

  Cell& shared_cell(int rank, int64_t address) { return shared_[rank][address >> cell_shift_]; }
  Location::Kind kind_at(int64_t address) const;
  void qualify(RecordId writer, int64_t address, int bytes, std::span<Shadow> shadows);
  std::optional<Staleness> staleness(RecordId writer, int64_t address) const;
  Shadow contents(Cell& cell, OpId op, const Shadows::Source& source);
  bool is_to_be_written(int tensor, int64_t offset);
  std::optional<Problem> replace(int lane, int tensor, int64_t offset, Shadow shadow);
  void survey_unwritten(int tensor, const Index& first);
  void judge_at_end(int tensor, int64_t offset);

  Run& run_;
  Shadows& shadows_;
  Accesses& accesses_;
  Races races_;
  Promises promises_;
  int cell_shift_;  ///< A cell covers the smallest element that shared memory holds.
  std::vector<ZeroedArray<Cell>> shared_;
  std::vector<RecordId> forgotten_;  ///< By buffer: the writes before this one.
  std::vector<Tensor> tensors_;

  const Warp* warp_ = nullptr;
  RecordId id_ = 0;
  RecordId fresh_ = 0;  ///< The last write that this instruction found not to be stale.
  AccessKind kind_ = AccessKind::Load;
};

}  // namespace pavo::sim
