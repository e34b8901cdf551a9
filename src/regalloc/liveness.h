// Which components hold something that is still needed, at each point of a function.
//
// A component is *held* if some path from here reads it before writing it, and some path to here
// has written it. Paths are a lane's: they follow resumptions as well as successors.
#pragma once

#include <functional>
#include <span>

#include "regalloc/function.h"

namespace pavo::regalloc {

struct Part {
  int value = 0;
  Components components = 0;
};

/// A set of components, which can be listed by value.
class PartSet {
 public:
  explicit PartSet(size_t values) : positions_(values, absent) {}

  Components of(int value) const {
    return positions_[value] == absent ? 0 : parts_[positions_[value]].components;
  }
  void set(int value, Components components);
  std::span<const Part> parts() const { return parts_; }

 private:
  static constexpr int absent = -1;
  std::vector<int> positions_;
  std::vector<Part> parts_;
};

class Liveness {
 public:
  /// The moments of an instruction. What it reads for the last time is let go between the first
  /// two, and what it writes is taken up between the last two.
  enum class Moment : uint8_t { Before, During, After };
  using Visitor = std::function<void(int block, const Instruction&, Moment, const PartSet& held)>;

  /// The function must outlive this.
  explicit Liveness(const Function& function);

  std::vector<Part> held_at_start(int block) const;
  /// What lanes that are switched off throughout this block hold for when they resume.
  std::vector<Part> held_by_idle_lanes(int block) const;
  /// Visits every moment of every instruction, in the order of the source.
  void walk(const Visitor& visit) const;

 private:
  /// A bit for each component of each value that is ever live between blocks.
  using Bits = std::vector<uint64_t>;
  struct Slot {
    int word = -1;
    int shift = 0;
  };

  void number_components();
  void solve();
  void follow_idle_lanes();
  Components in(const Bits& bits, int value) const;
  void put(Bits& bits, int value, Components components, bool is_set) const;
  std::vector<Part> parts_in(const Bits& bits) const;

  const Function& function_;
  std::vector<Slot> slots_;
  std::vector<int> owners_;  ///< The value of each bit.
  std::vector<Bits> live_in_, live_out_, written_in_, written_out_, idle_;
};

}  // namespace pavo::regalloc
