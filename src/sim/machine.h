// One cluster of a GPU: its warps, shared memory and barriers.
//
// Each warp runs until it has to wait, then the next takes over. Asynchronous instructions move
// their data at once; whether a program may rely on that is for the checks to say.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/check/checks.h"
#include "sim/run.h"
#include "sim/skimming.h"

namespace pavo::sim {

/// What `Special::Kind::SharedBase` gives. It is not 0, so that a descriptor without it goes wrong.
constexpr int64_t shared_base = 1024;

class Machine {
 public:
  /// `checks` is null in a run without them.
  Machine(Run& run, Checks* checks);

  /// Runs a fresh cluster that is dealt these units of work. Throws a Fault or GaveUp.
  void run_cluster(const std::vector<int64_t>& units);

 private:
  /// A named barrier or the cluster's.
  struct Gate {
    int threads = 0;
    std::vector<Warp*> waiting;
    Place first;  ///< Of the first warp to arrive.
  };
  struct Mbarrier {
    int count = 0;  ///< 0 until it is initialised.
    int pending = 0;
    int64_t bytes = 0;
    int64_t phase = 0;
  };
  /// Up to 16 bytes on their way between memory and registers.
  struct Chunk {
    DType dtype = DType::F32;
    int element_bytes = 4;
    int count = 0;
    std::array<int64_t, 16> values;
    std::array<Shadow, 16> shadows;

    Chunk(DType type, size_t elements);
    int64_t bytes() const { return int64_t{count} * element_bytes; }
    void clear_from(int first);
  };
  /// For each register of each lane, its element's position in a matrix stored by lines.
  using Fragment = std::vector<std::array<uint16_t, wave_size>>;
  struct Fragments {
    Fragment left;
    Fragment right;
    Fragment accumulator;
    std::vector<uint8_t> holders;  ///< The lane of each element of the accumulator.
  };
  /// The warps that execute one instruction together: one, or the halves of a wave.
  using Party = std::span<Warp>;

  // machine.cpp: scheduling, control and registers.
  void load_constants(Warp& warp);
  bool run_first_ready_warp(std::optional<Fault>& wrong_value);
  void resume(Warp& warp);
  void continue_block(Warp& warp, const Step& step);
  void test_loop(Warp& warp, const thread::Loop& loop, int begin);
  void choose_pace(Warp& warp, const thread::Loop& loop, int begin);
  void forget_buffers(const Warp& warp);
  void deal_work(Warp& warp, const thread::WorkLoop& loop, int begin);
  void need_whole_warp(const Warp& warp) const;
  void as_wave(Warp& warp, const std::function<void(Party)>& action);
  void need_defined(const Warp& warp, Reg reg, LaneMask lanes, const char* use) const;
  std::string spell(const Warp& warp, int lane, const thread::Print& print) const;
  void execute(Warp& warp, const thread::If& branch);
  void execute(Warp& warp, const thread::Loop& loop);
  void execute(Warp& warp, const thread::WorkLoop& loop);
  void execute(Warp& warp, const thread::Special& special);
  void execute(Warp& warp, const thread::Move& move);
  void execute(Warp& warp, const thread::Map& map);
  void execute(Warp& warp, const thread::Shuffle& shuffle);
  void execute(Warp& warp, const thread::Print& print);
  void execute(Warp& warp, const thread::ItemMark& mark);
  void execute(Warp& warp, const thread::Check& check);
  void execute(Warp& warp, const thread::SlotMark& mark) { checks_->pipes.mark(warp, mark); }
  void execute(Warp& warp, const thread::SlotUse& use) { checks_->pipes.use(warp, use); }
  void execute(Warp& warp, const thread::Observe& observe);
  void execute(Warp& warp, const thread::SetRegisters&) { need_whole_warp(warp); }
  void execute(Warp&, const thread::Pin&) {}
  void execute(Warp&, const thread::Hint&) {}
  void execute(Warp&, const thread::Ghost&) {}

  // transfers.cpp: global and shared memory.
  static int64_t address_of(const Warp& warp, int lane, const thread::Address& address) {
    return address.offset + (address.base == absent ? 0 : warp.registers[address.base][lane]);
  }
  LaneMask accessing_lanes(const Warp& warp, const thread::Address& address, Reg predicate) const;
  void begin_access(const Warp& warp, AccessKind kind);
  std::byte* shared_bytes(const Warp& warp, int lane, int rank, int64_t address, int64_t bytes);
  int64_t tensor_offset(const Warp& warp, int lane, const thread::Address& address, int count,
                        int64_t alignment) const;
  void read_shared(const Warp& warp, int lane, int64_t address, Chunk& chunk);
  void write_shared(const Warp& warp, int lane, int rank, int64_t address, const Chunk& chunk);
  void read_tensor(int lane, int tensor, int64_t offset, int count, int into, Chunk& chunk);
  void write_tensor(int lane, int tensor, int64_t offset, int count, const Chunk& chunk);
  void from_registers(const Warp& warp, int lane, const Reg* sources, Chunk& chunk) const;
  void to_registers(Warp& warp, int lane, const Reg* results, const Chunk& chunk);
  void execute(Warp& warp, const thread::Load& load);
  void execute(Warp& warp, const thread::Store& store);
  void execute(Warp& warp, const thread::Atomic& atomic);
  void execute(Warp& warp, const thread::LoadMatrix& load);
  void execute(Warp& warp, const thread::StoreMatrix& store);
  void execute(Warp& warp, const thread::CopyAsync& copy);

  // tma.cpp.
  template <typename Visit>
  void for_each_chunk(const Warp& warp, int lane, const TensorMap& map, const Regs& coordinates,
                      int64_t address, const Visit& visit);
  void execute(Warp& warp, const thread::TmaLoad& load);
  void execute(Warp& warp, const thread::TmaStore& store);

  // tensor_cores.cpp.
  const Fragments& fragments(int instruction, int width);
  void gather(Party party, const Regs& registers, const Fragment& fragment, int matrix);
  void gather(const Warp& warp, Reg descriptor, bool transposed, DType dtype, int matrix);
  void multiply(Party party, const Regs& accumulator, const Regs& results,
                const Fragment& fragment);
  void execute(Warp& warp, const thread::Mma& mma);
  void execute(Warp& warp, const thread::Wgmma& wgmma);

  // barriers.cpp.
  int find_mbarrier(const Warp& warp, int lane, int64_t rank, const thread::Address& address,
                    bool initialised = true) const;
  void signal(const Warp& warp, LaneMask lanes, int mbarrier, int arrivals, int64_t bytes);
  int awaited(const Warp& warp, const thread::MbarrierWait& wait) const;
  [[noreturn]] void report_hang() const;
  void check_wait_count(Warp& warp, const thread::WaitGroups& wait) const;
  std::string describe_wait(const Warp& warp) const;
  int gate_of(const Warp& warp, const thread::Barrier& barrier) const;
  void execute(Warp& warp, const thread::CommitGroup& commit);
  void execute(Warp& warp, const thread::WaitGroups& wait);
  void execute(Warp& warp, const thread::Fence& fence);
  void execute(Warp& warp, const thread::Barrier& barrier);
  void execute(Warp& warp, const thread::MbarrierInit& init);
  void execute(Warp& warp, const thread::MbarrierExpect& expectation);
  void execute(Warp& warp, const thread::MbarrierArrive& arrive);
  void execute(Warp& warp, const thread::MbarrierWait& wait);

  Run& run_;
  Checks* checks_;
  std::vector<int64_t> units_;
  std::vector<Warp> warps_;
  std::vector<ZeroedArray<std::byte>> shared_;  ///< One a block.
  std::vector<Gate> gates_;
  bool gate_opened_ = false;  ///< The running warp opened one, and lets those before it go first.
  std::vector<Mbarrier> mbarriers_;

  std::optional<Skimming> skimming_;  ///< Made when it is first needed.
  std::vector<Lanes> moved_;
  std::map<std::pair<int, int>, Fragments> fragments_;
  Product product_;
  std::array<std::vector<float>, 3> matrices_;  ///< The values of `product_`.
};

}  // namespace pavo::sim
