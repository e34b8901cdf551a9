#include "regalloc/liveness.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace pavo::regalloc {
namespace {

constexpr int word_bits = 64;

Components read_by(const Operand& operand) {
  return operand.is_write || operand.is_undef ? 0 : operand.components();
}

Components written_by(const Operand& operand) {
  return operand.is_write ? operand.components() : 0;
}

/// The components whose old contents end here.
Components ended_by(const Operand& operand) {
  return operand.is_write && operand.is_undef ? ~Components{0} : written_by(operand);
}

/// Whether `into` gained anything.
bool merge(std::vector<uint64_t>& into, const std::vector<uint64_t>& from) {
  uint64_t gained = 0;
  for (size_t word = 0; word < into.size(); ++word) {
    gained |= from[word] & ~into[word];
    into[word] |= from[word];
  }
  return gained != 0;
}

}  // namespace

void PartSet::set(int value, Components components) {
  int& position = positions_[value];
  if (components != 0) {
    if (position == absent) {
      position = static_cast<int>(parts_.size());
      parts_.emplace_back();
    }
    parts_[position] = {value, components};
  } else if (position != absent) {
    parts_[position] = parts_.back();
    positions_[parts_.back().value] = position;
    parts_.pop_back();
    position = absent;
  }
}

Liveness::Liveness(const Function& function) : function_(function), slots_(function.values.size()) {
  number_components();
  solve();
  follow_idle_lanes();
}

void Liveness::number_components() {
  std::vector<Components> ended(slots_.size());
  for (const Block& block : function_.blocks) {
    for (const Instruction& instruction : block.instructions) {
      for (const Operand& operand : instruction.operands) {
        Slot& slot = slots_[operand.value];
        if (slot.word >= 0 || (read_by(operand) & ~ended[operand.value]) == 0) continue;
        const int width = function_.values[operand.value].width;
        // No value straddles two words.
        while (owners_.size() % word_bits + width > word_bits) owners_.push_back(-1);
        slot = {static_cast<int>(owners_.size() / word_bits),
                static_cast<int>(owners_.size() % word_bits)};
        owners_.insert(owners_.end(), width, operand.value);
      }
      for (const Operand& operand : instruction.operands) ended[operand.value] |= ended_by(operand);
    }
    for (const Instruction& instruction : block.instructions) {
      for (const Operand& operand : instruction.operands) ended[operand.value] = 0;
    }
  }
}

Components Liveness::in(const Bits& bits, int value) const {
  const Slot slot = slots_[value];
  if (slot.word < 0) return 0;
  return bits[slot.word] >> slot.shift & component_range(0, function_.values[value].width);
}

void Liveness::put(Bits& bits, int value, Components components, bool is_set) const {
  const Slot slot = slots_[value];
  if (slot.word < 0) return;
  const uint64_t mask = uint64_t{components & component_range(0, function_.values[value].width)}
                        << slot.shift;
  bits[slot.word] = is_set ? bits[slot.word] | mask : bits[slot.word] & ~mask;
}

void Liveness::solve() {
  const int blocks = static_cast<int>(function_.blocks.size());
  const size_t words = owners_.size() / word_bits + 1;
  std::vector<Bits> ended(blocks, Bits(words));
  live_in_ = live_out_ = written_in_ = written_out_ = idle_ = ended;
  for (int block = 0; block < blocks; ++block) {
    for (const Instruction& instruction : function_.blocks[block].instructions) {
      const std::vector<Operand>& operands = instruction.operands;
      for (const Operand& each : operands)
        put(live_in_[block], each.value, read_by(each) & ~in(ended[block], each.value), true);
      for (const Operand& each : operands) {
        put(ended[block], each.value, ended_by(each), true);
        put(written_out_[block], each.value, ended_by(each), false);
      }
      for (const Operand& each : operands)
        put(written_out_[block], each.value, written_by(each), true);
    }
  }
  for (int value = 0; value < slots_.size(); ++value) {
    if (function_.values[value].fixed) put(written_in_[0], value, 1, true);
  }

  const auto pass_through = [&](int block, const Bits& from, Bits& into) {
    for (size_t word = 0; word < words; ++word) into[word] |= from[word] & ~ended[block][word];
  };
  const auto edges_of = [&](int block) {
    return std::array{&function_.blocks[block].successors, &function_.blocks[block].resumptions};
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (int block = blocks - 1; block >= 0; --block) {
      for (const std::vector<int>* edges : edges_of(block)) {
        for (const int next : *edges) has_changed |= merge(live_out_[block], live_in_[next]);
      }
      pass_through(block, live_out_[block], live_in_[block]);
    }
    for (int block = 0; block < blocks; ++block) {
      pass_through(block, written_in_[block], written_out_[block]);
      for (const std::vector<int>* edges : edges_of(block)) {
        for (const int next : *edges) has_changed |= merge(written_in_[next], written_out_[block]);
      }
    }
  }
}

void Liveness::follow_idle_lanes() {
  std::vector<int> last_seen_from(function_.blocks.size(), -1);
  for (int start = 0; start < function_.blocks.size(); ++start) {
    const Block& from = function_.blocks[start];
    if (from.resumptions.empty()) continue;
    Bits held(idle_[start].size());
    for (const int resumption : from.resumptions) {
      merge(held, live_in_[resumption]);
      last_seen_from[resumption] = start;
    }
    for (size_t word = 0; word < held.size(); ++word) held[word] &= written_out_[start][word];
    for (std::vector<int> pending = from.successors; !pending.empty();) {
      const int block = pending.back();
      pending.pop_back();
      if (std::exchange(last_seen_from[block], start) == start) continue;
      merge(idle_[block], held);
      const std::vector<int>& successors = function_.blocks[block].successors;
      pending.insert(pending.end(), successors.begin(), successors.end());
    }
  }
}

std::vector<Part> Liveness::parts_in(const Bits& bits) const {
  std::vector<Part> parts;
  for (size_t word = 0; word < bits.size(); ++word) {
    for (uint64_t rest = bits[word]; rest != 0;) {
      const int value = owners_[word * word_bits + std::countr_zero(rest)];
      parts.push_back({value, in(bits, value)});
      rest &= ~(uint64_t{parts.back().components} << slots_[value].shift);
    }
  }
  return parts;
}

std::vector<Part> Liveness::held_at_start(int block) const {
  Bits held = live_in_[block];
  for (size_t word = 0; word < held.size(); ++word) held[word] &= written_in_[block][word];
  return parts_in(held);
}

std::vector<Part> Liveness::held_by_idle_lanes(int block) const { return parts_in(idle_[block]); }

void Liveness::walk(const Visitor& visit) const {
  PartSet held(slots_.size());
  std::vector<Components> live(slots_.size());
  std::vector<Components> live_after;  // For each operand of the block, from the last to the first.
  for (int block = 0; block < function_.blocks.size(); ++block) {
    const std::vector<Instruction>& instructions = function_.blocks[block].instructions;
    if (instructions.empty()) continue;
    for (const Instruction& instruction : instructions) {
      for (const Operand& each : instruction.operands)
        live[each.value] = in(live_out_[block], each.value);
    }
    for (auto instruction = instructions.rbegin(); instruction != instructions.rend();
         ++instruction) {
      const std::vector<Operand>& operands = instruction->operands;
      for (auto each = operands.rbegin(); each != operands.rend(); ++each)
        live_after.push_back(live[each->value]);
      for (const Operand& each : operands) live[each.value] &= ~ended_by(each);
      for (const Operand& each : operands) live[each.value] |= read_by(each);
    }

    while (!held.parts().empty()) held.set(held.parts().back().value, 0);
    for (const Part& part : held_at_start(block)) held.set(part.value, part.components);
    for (const Instruction& instruction : instructions) {
      visit(block, instruction, Moment::Before, held);
      for (const Operand& each : instruction.operands) {
        live[each.value] = live_after.back();
        live_after.pop_back();
        held.set(each.value, held.of(each.value) & live[each.value] & ~ended_by(each));
      }
      visit(block, instruction, Moment::During, held);
      for (const Operand& each : instruction.operands)
        held.set(each.value, held.of(each.value) | (written_by(each) & live[each.value]));
      visit(block, instruction, Moment::After, held);
    }
  }
}

}  // namespace pavo::regalloc
