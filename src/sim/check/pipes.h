// The rules of pipes as the author sees them: slots held, items balanced, multicasts alike.
#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "sim/check/accesses.h"

namespace pavo::sim {

class Pipes {
 public:
  Pipes(const Run& run, Accesses& accesses);

  void begin_cluster();
  void mark(Warp& warp, const thread::SlotMark& mark);
  void use(const Warp& warp, const thread::SlotUse& use);
  void end_item(const Warp& warp);
  /// `origins` are those of the box in the tensor and in the buffer.
  void multicast(const Warp& warp, const Regs& origins);

 private:
  /// One warp's calls on one pipe in its present item.
  struct Calls {
    std::array<int64_t, 4> counts = {};
    std::array<OpId, 4> last = {absent, absent, absent, absent};
    const Warp* warp = nullptr;

    int64_t count(tile::PipeAction action) const { return counts[static_cast<size_t>(action)]; }
    OpId op(tile::PipeAction action) const { return last[static_cast<size_t>(action)]; }
  };
  /// How many slots a role copy committed, or waited for, in an item that it has finished.
  struct Total {
    bool producer = false;
    int64_t count = 0;
    Place place;
  };
  struct Multicast {
    int tensor = 0;
    Index origins;
    Place place;
  };

  const std::string& name(int pipe) const { return run_.kernel.pipes[pipe].name; }
  /// The role's first such call on the pipe, or absent.
  OpId call_of(OpId role, int pipe, tile::PipeAction action) const;
  void give_up_slot(const Warp& warp, const thread::SlotMark& mark, const Calls& calls) const;
  void check_nothing_held(const Warp& warp, int pipe) const;
  void check_supply(const Warp& warp, int pipe) const;
  void add_total(const Warp& warp, int pipe, tile::PipeAction action);
  [[noreturn]] void report_imbalance(int pipe, const Total& one, const Total& other) const;

  const Run& run_;
  Accesses& accesses_;
  std::map<std::tuple<OpId, int, tile::PipeAction>, OpId> first_calls_;
  std::vector<bool> has_consumer_;
  std::vector<std::vector<Calls>> calls_;                         ///< By warp, then pipe.
  std::map<std::pair<int64_t, int>, std::vector<Total>> totals_;  ///< By turn and pipe.
  /// By turn, buffer, slot and block.
  std::map<std::tuple<int64_t, int, int64_t, int>, std::vector<Multicast>> multicasts_;
};

}  // namespace pavo::sim
