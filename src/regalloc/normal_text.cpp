#include "regalloc/normal_text.h"

#include <algorithm>

#include "base/text.h"
#include "regalloc/allocation.h"

namespace pavo::regalloc {
namespace {

class Printer {
 public:
  Printer(const Function& function, bool shows_classes)
      : function_(function), is_introduced_(function.values.size(), !shows_classes) {}

  std::string line(const Instruction& instruction) {
    std::vector<const Operand*> writes;
    std::vector<const Operand*> reads;
    std::string ties;
    for (const Operand& operand : instruction.operands) {
      (operand.is_write ? writes : reads).push_back(&operand);
      if (operand.tied_to && instruction.operands[*operand.tied_to].value != operand.value) {
        ties += text(" {}~{}", name_of(instruction.operands[*operand.tied_to].value),
                     name_of(operand.value));
      }
    }
    const bool is_copy =
        std::ranges::any_of(writes, [](auto* write) { return write->copy_of.has_value(); });
    std::string result(is_copy ? "copy" : instruction.opcode);
    if (instruction.writes_all_lanes && !writes.empty()) result += '*';
    // What accumulates is written once, and not listed again among the reads.
    const auto is_same = [](const Operand* one, const Operand* other) {
      return one->value == other->value && one->components() == other->components();
    };
    const bool accumulates =
        writes.size() > 1 && std::ranges::all_of(writes, [&](auto* write) {
          return std::ranges::any_of(reads, [&](auto* read) { return is_same(write, read); });
        });
    if (accumulates) {
      std::erase_if(reads, [&](auto* read) {
        return std::ranges::any_of(writes, [&](auto* write) { return is_same(write, read); });
      });
    }
    result += list(writes);
    if (writes.size() != 1) result += accumulates ? " +=" : " =";
    return result + list(reads) + ties;
  }

 private:
  std::string name_of(int value) const { return name(function_, value, Naming::Normal); }

  /// Empty for a single vector register, and after the value's first appearance.
  std::string class_of(int index) const {
    const Value& value = function_.values[index];
    std::string result;
    for (const Bank bank : all_banks) {
      if (value.may_use[bank]) result += bank_letters[static_cast<size_t>(bank)];
    }
    if (result == "v") result.clear();
    if (result == "vp") result = "p";
    if (value.width > 1) result += std::to_string(value.width);
    return result.empty() || value.fixed || is_introduced_[index] ? "" : ":" + result;
  }

  /// What follows the value's name.
  std::string marks(const Operand& operand) const {
    std::string result = class_of(operand.value);
    const bool is_whole = operand.count == function_.values[operand.value].width;
    if (!is_whole) result += text(".{}", operand.first);
    if (!is_whole && operand.count > 1) result += text("-{}", operand.first + operand.count - 1);
    if (operand.is_undef && !(operand.is_write && is_whole)) result += '?';
    if (operand.is_early) result += '!';
    return result;
  }

  std::string list(const std::vector<const Operand*>& operands) {
    const auto is_plain = [&](const Operand* operand) {
      return !function_.values[operand->value].fixed && marks(*operand).empty();
    };
    std::string result;
    for (size_t first = 0, last = 0; first < operands.size(); first = ++last) {
      while (last + 1 < operands.size() && operands[last + 1]->value == operands[last]->value + 1 &&
             is_plain(operands[last]) && is_plain(operands[last + 1])) {
        ++last;
      }
      if (last < first + 2) last = first;
      result += " " + name_of(operands[first]->value) + marks(*operands[first]);
      if (last > first) result += "-" + name_of(operands[last]->value);
      for (size_t each = first; each <= last; ++each) is_introduced_[operands[each]->value] = true;
    }
    return result;
  }

  const Function& function_;
  std::vector<bool> is_introduced_;
};

}  // namespace

std::string normal_text(const Function& function) {
  const Machine& machine = function.machine;
  std::string result = machine.name;
  for (const Bank bank : all_banks) {
    if (machine.limits[bank] > 0) result += " below " + name(Register{bank, machine.limits[bank]});
  }
  for (const Register place : machine.reserved) result += " not " + name(place);
  result += '\n';

  // Only the blocks that some edge names get labels.
  const auto falls_through = [&](int block) {
    return function.blocks[block].successors == std::vector{block + 1};
  };
  std::vector<int> labels(function.blocks.size());
  for (int block = 0; block < labels.size(); ++block) {
    for (const int next : function.blocks[block].successors) labels[next] |= next != block + 1;
    for (const int next : function.blocks[block].resumptions) labels[next] = 1;
  }
  int count = 0;
  for (int& label : labels) label = label != 0 ? ++count : 0;

  Printer printer(function, true);
  for (int position = 0; position < labels.size(); ++position) {
    const Block& block = function.blocks[position];
    if (labels[position] != 0) result += text("{}:\n", labels[position]);
    if (block.vector_limit) result += text("below v{}\n", *block.vector_limit);
    for (const Instruction& instruction : block.instructions)
      result += printer.line(instruction) + '\n';
    for (const int next : block.resumptions) result += text("idle {}\n", labels[next]);
    if (falls_through(position)) continue;
    result += block.successors.empty() ? "end" : "go";
    for (const int next : block.successors)
      result += next == position + 1 ? " on" : text(" {}", labels[next]);
    result += '\n';
  }
  return result;
}

std::string normal_text(const Function& function, const Instruction& instruction) {
  return Printer(function, false).line(instruction);
}

std::string_view explanation_of_normal_text() {
  return R"(You allocate the registers of a GPU kernel. Use as few as you can.

The first line gives the limit of each bank: v (vector), a (accumulator), p (predicate). A later
`below v40` changes it, for every value that is live on the paths from there.
Values are named a, b, ..., z, aa, ab, ... and `c-f` is c d e f. `$v0` is already in v0.
An instruction is `OPCODE WRITTEN READ...`, or `OPCODE WRITTEN... = READ...` unless it writes exactly
one. With `+=`, it also reads all that it writes.
A value takes one v register unless its first appearance gives a class: `b:4` takes 4 consecutive v
registers, `b:a16` 16 of a, `b:va2` 2 of either, and `b:p` a p or a v. A tuple begins at an even
register, or at a multiple of its size if the machine is sm_NN.
`b.2` is one of its registers, and `b.0-3` the first four. `b.0?` as a result leaves the rest of b
undefined, and `b?` as a read needs no contents. `b!` may share no register with what the instruction
reads. `b~c` must share their registers.
`3:` is a label. `go 3 on` continues at 3 or at the next line. After `idle 3`, some lanes are switched
off and go straight to 3. `OPCODE*` overwrites those lanes too.

Nothing may be written over a value that is still to be read, except by a `copy` onto itself.
Answer only with the first register of every value, as in: a=v0 b=v4 c=a0)";
}

}  // namespace pavo::regalloc
