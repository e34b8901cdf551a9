// The normal form: what register allocation needs to know of a kernel, whether it was read from
// AMDGPU machine IR or from PTX.
//
// A value is a virtual register. It has one or more 32-bit components, each of which lives and dies
// by itself, and it may be written many times. Registers that are not being allocated, constants
// and the instructions that touch no value are left out.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/source.h"

namespace pavo::regalloc {

enum class Bank : uint8_t { Vector, Accumulator, Predicate };
inline constexpr std::array all_banks = {Bank::Vector, Bank::Accumulator, Bank::Predicate};
inline constexpr std::string_view bank_letters = "vap";

template <typename Item>
struct PerBank {
  std::array<Item, all_banks.size()> items{};

  Item& operator[](Bank bank) { return items[static_cast<size_t>(bank)]; }
  const Item& operator[](Bank bank) const { return items[static_cast<size_t>(bank)]; }
};

struct Register {
  Bank bank = Bank::Vector;
  int number = 0;

  Register operator+(int offset) const { return {bank, number + offset}; }
  auto operator<=>(const Register&) const = default;
};

/// Such as "v12".
std::string name(Register place);

/// A bit for each component of one value.
using Components = uint32_t;
inline constexpr int widest_value = 32;

inline Components component_range(int first, int count) {
  return static_cast<Components>(((uint64_t{1} << count) - 1) << first);
}

inline constexpr int no_limit = std::numeric_limits<int>::max();

struct Value {
  std::string name;  ///< As in the source.
  int width = 1;
  int alignment = 1;
  PerBank<bool> may_use;
  /// For a physical register that the source names. It is not the allocation's to move.
  std::optional<Register> fixed;
  int vector_limit = no_limit;  ///< From handover.h.

  /// How many of a bank's `registers` it may choose among.
  int limit(Bank bank, int registers) const {
    return bank == Bank::Vector && vector_limit < registers ? vector_limit : registers;
  }
};

struct Operand {
  int value = 0;
  int first = 0;  ///< Component.
  int count = 1;
  bool is_write = false;
  /// A write that may land before the instruction has finished its reads.
  bool is_early = false;
  /// A read whose contents do not matter, or a write that leaves the other components undefined.
  bool is_undef = false;
  /// For a read: the position of the write that must have the same registers.
  std::optional<int> tied_to;
  /// For a write: the position of the read whose contents it takes unchanged.
  std::optional<int> copy_of;

  Components components() const { return component_range(first, count); }
};

struct Instruction {
  std::string_view opcode;  ///< From opcodes.h.
  int line = 0;
  /// It ignores the execution mask, so it also overwrites the lanes that are switched off.
  bool writes_all_lanes = false;
  std::vector<Operand> operands;
};

/// The set of active lanes changes only between blocks.
struct Block {
  std::vector<Instruction> instructions;
  std::vector<int> successors;
  /// Where the lanes that are switched off at this block's end are switched on again.
  std::vector<int> resumptions;
  /// How many vector registers there are from here on, if that changes here.
  std::optional<int> vector_limit;
};

struct Machine {
  std::string name;
  PerBank<int> limits;
  int most_waves = 0;  ///< For each SIMD, however few registers they take.
  std::vector<Register> reserved;
};

struct Function {
  std::string name;
  std::shared_ptr<const SourceFile> source;
  Machine machine;
  std::vector<Value> values;  ///< In the order of their first appearance.
  std::vector<Block> blocks;  ///< The entry comes first.
};

/// The whole of one line, without its indentation.
Span line_span(const std::shared_ptr<const SourceFile>& source, int line);

}  // namespace pavo::regalloc
