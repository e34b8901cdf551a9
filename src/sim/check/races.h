// Decides whether an access to one element conflicts with the earlier ones, and says why.
#pragma once

#include <vector>

#include "sim/check/accesses.h"

namespace pavo::sim {

/// The accesses to an element that a later one must be ordered after. All zero is none.
struct History {
  uint32_t write;  ///< The last: its record times 32, plus its lane.
  uint32_t reads;  ///< A list of the reads and atomic updates since.

  bool operator==(const History&) const = default;
  RecordId writer() const { return write / warp_size; }
  int writer_lane() const { return static_cast<int>(write % warp_size); }
};

struct Location {
  enum class Kind : uint8_t { Scratch, Buffer, Tensor };
  Kind kind = Kind::Scratch;
  int tensor = absent;
  int64_t at = 0;  ///< An address in shared memory, or an offset in the tensor.
};

class Races {
 public:
  Races(const Run& run, const Clocks& clocks, const Accesses& accesses);

  /// The calls that follow are for this access.
  void begin(const Warp& warp, RecordId id);
  /// They are for this lane of it, and this kind of memory.
  void select(int lane, Location::Kind kind) {
    if (lane != lane_ || kind != kind_) reselect(lane, kind);
  }

  // Neighbouring elements mostly have the same history, so each remembers the last that it passed.

  /// Also an atomic update.
  void read(History& history, const Location& location) {
    if (surveyed_) mark(location, false);
    if (history.write != passed_.write) check_write(history.write, location, false);
    if (history.reads != extended_) extend(history.reads, location);
    history.reads = extension_;
  }
  void write(History& history, const Location& location) {
    if (surveyed_) mark(location, false);
    if (history.write != passed_.write) check_write(history.write, location, true);
    if (history.reads != passed_.reads) check_reads(history.reads, location, true);
    history = {id_ * warp_size + lane_, 0};
  }

  /// The record and lane of the last read or update in a list.
  std::pair<RecordId, int> latest(uint32_t reads) const {
    return {readers_[reads].id, first_lane(readers_[reads].lanes)};
  }

 private:
  struct Reader {
    RecordId id = 0;
    LaneMask lanes = 0;
    uint32_t next = 0;
    RecordId cleared_for = 0;  ///< Every lane of this write is ordered after the list from here.
    bool has_reads = false;    ///< From here on.
    bool has_updates = false;
  };
  struct Earlier {
    RecordId id = 0;
    int lane = 0;
    bool writes = false;
  };
  enum class Order : uint8_t {
    Ordered,
    OrderedForLane,
    Unordered,
    OnlyByLayout,  ///< The same warp made both, but one of them moves a tile.
    Unfinished,
    OtherItem,
    Unfenced,
  };

  void reselect(int lane, Location::Kind kind);
  Order order(const Earlier& earlier) const;
  void check_write(uint32_t write, const Location& location, bool writes);
  void check_reads(uint32_t reads, const Location& location, bool writes);
  void extend(uint32_t reads, const Location& location);
  void mark(const Location& location, bool wrong);
  Index element(const Location& location) const;
  void report(const Earlier& earlier, Order order, const Location& location, bool writes);

  const Run& run_;
  const Clocks& clocks_;
  const Accesses& accesses_;
  std::vector<Reader> readers_;

  const Warp* warp_ = nullptr;
  RecordId id_ = 0;
  Record record_;
  bool surveyed_ = false;
  int lane_ = absent;
  Location::Kind kind_ = Location::Kind::Scratch;
  const Epoch* known_ = nullptr;
  History passed_ = {};
  uint32_t extended_ = 0;  ///< The last list that this lane was added to, and the result.
  uint32_t extension_ = 0;
};

}  // namespace pavo::sim
