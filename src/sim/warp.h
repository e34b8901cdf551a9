// A warp: 32 lanes that execute one step together, with a mask saying which take part.
//
// A wave of 64 lanes is two warps, which meet only at the instructions that cross between them. So
// no kernel passes because its halves happen to keep in step.
#pragma once

#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "ir/thread.h"

namespace pavo::sim {

using thread::absent;
using thread::Reg;
using thread::Regs;
using tile::OpId;

using tile::warp_size;
constexpr int wave_size = 2 * warp_size;
using LaneMask = uint32_t;
constexpr LaneMask all_lanes = ~LaneMask{0};

/// One register in every lane: an integer, sign-extended, or the bits of a float.
using Lanes = std::array<int64_t, warp_size>;

inline int first_lane(LaneMask mask) { return std::countr_zero(mask); }
inline bool has_lane(LaneMask mask, int lane) { return (mask >> lane & 1) != 0; }

/// Calls `visit` with the position of each set bit.
template <typename Mask, typename Visit>
void for_each_bit(Mask mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// An array of zeros that costs nothing until it is touched: most runs use little of a large one.
template <typename Element>
class ZeroedArray {
 public:
  explicit ZeroedArray(size_t size = 0)
      : elements_(static_cast<Element*>(std::calloc(size + 1, sizeof(Element)))) {
    if (!elements_) throw std::bad_alloc();
  }
  Element& operator[](size_t index) const { return elements_.get()[index]; }

 private:
  struct Free {
    void operator()(Element* elements) const { std::free(elements); }
  };
  std::unique_ptr<Element, Free> elements_;
};

struct Warp {
  enum class Status : uint8_t { Ready, AtBarrier, AtMbarrier, AtOtherHalf, Faulted, Exited };
  /// An If or loop that the warp is inside.
  struct Frame {
    const thread::Instruction* instruction = nullptr;
    LaneMask outer = 0;      ///< The lanes that entered.
    LaneMask otherwise = 0;  ///< Those that take the else branch.
    int64_t entered_at = 0;  ///< The run's steps when a loop began.
    int64_t trips = 0;       ///< That it has finished.
  };

  int rank = 0;    ///< Of its block in the cluster.
  int index = 0;   ///< In the block.
  int number = 0;  ///< In the cluster.
  ZeroedArray<Lanes> registers;

  Status status = Status::Ready;
  int next = 0;
  OpId origin = absent;  ///< Of the step that it is executing or waiting at.
  LaneMask active = all_lanes;
  std::vector<Frame> frames;

  int skimmed_loop = absent;  ///< The first step of the loop whose trip it is skimming.

  int64_t direct_loads = 0;              ///< How many it has issued.
  std::vector<int64_t> loads_at_commit;  ///< That count, for each group of copies not yet awaited.

  int64_t turn = 0;           ///< How many units of work it has finished.
  std::vector<int64_t> item;  ///< Known only in a checked run.
  uint64_t progress = 0;      ///< Changes whenever the item or a loop counter does.

  int thread(int lane) const { return index * warp_size + lane; }

  /// The active lanes in which the register is not 0; all of them if it is absent.
  LaneMask where(Reg condition) const {
    if (condition == absent) return active;
    LaneMask mask = 0;
    const int64_t* values = registers[condition].data();
    for (int lane = 0; lane < warp_size; ++lane) mask |= LaneMask{values[lane] != 0} << lane;
    return mask & active;
  }
};

/// Copies the lanes of the mask.
template <typename Row>
void assign(Row& target, const Row& source, LaneMask mask) {
  if (mask == all_lanes) {
    target = source;
  } else {
    for_each_bit(mask, [&](int lane) { target[lane] = source[lane]; });
  }
}

}  // namespace pavo::sim
