#include "regalloc/recover.h"

#include <algorithm>

#include "regalloc/apply.h"
#include "runtime/errors.h"

namespace pavo::regalloc {
namespace {

using Kind = mir::Operand::Kind;
using Sides = std::array<std::optional<mir::Run>, 2>;  ///< A copy's target and source.

/// The rewriter turns some copies onto themselves into a KILL.
bool is_copy(const mir::Statement& statement) {
  return (statement.opcode == "COPY" || statement.opcode == "KILL") &&
         statement.operands.size() >= 2 && statement.operands[0].is_write;
}

class Recovery {
 public:
  Recovery(const MachineKernel& before, const mir::Document& after)
      : before_(before), after_(after), allocation_(empty_allocation(before.function)) {}

  Allocation run() {
    if (before_.document.blocks.size() != after_.blocks.size()) fail(0);
    for (size_t block = 0; block < after_.blocks.size(); ++block)
      match(before_.document.blocks[block].statements, after_.blocks[block].statements);
    do {
      cross_off_known_copies();
    } while (learn_one(false) || learn_one(true));
    for (const Gap& gap : gaps_) {
      if (!gap.before.empty()) fail(gap.before[0]->line);
      if (!gap.after.empty()) fail(0);
    }
    return std::move(allocation_);
  }

 private:
  /// The copies between two other instructions that are not yet accounted for.
  struct Gap {
    std::vector<const mir::Statement*> before;
    std::vector<Sides> after;
  };

  [[noreturn]] void fail(int line) const {
    runtime::refuse("cannot work out which registers LLVM chose", "use the search instead",
                    line > 0 ? line_span(before_.document.source, line) : Span());
  }

  void match(const std::vector<mir::Statement>& before, const std::vector<mir::Statement>& after) {
    auto rewritten = after.begin();
    for (auto original = before.begin();; ++original, ++rewritten) {
      Gap gap;
      for (; original != before.end() && is_copy(*original); ++original) {
        if (is_vector(original->operands[0]) || is_vector(original->operands[1]))
          gap.before.push_back(&*original);
      }
      for (; rewritten != after.end() && is_copy(*rewritten); ++rewritten) {
        const Sides sides = {physical(*rewritten, 0), physical(*rewritten, 1)};
        if (sides[0] != sides[1]) gap.after.push_back(sides);
      }
      if (!gap.before.empty() || !gap.after.empty()) gaps_.push_back(std::move(gap));
      if (original == before.end() && rewritten == after.end()) return;
      if (original == before.end() || rewritten == after.end()) fail(0);
      if (original->opcode != rewritten->opcode ||
          original->operands.size() > rewritten->operands.size()) {
        fail(original->line);
      }
      for (size_t position = 0; position < original->operands.size(); ++position) {
        if (original->operands[position].kind == Kind::Virtual)
          bind(*original, position, physical(*rewritten, position));
      }
    }
  }

  bool is_vector(const mir::Operand& operand) const {
    return operand.kind == Kind::Virtual ||
           mir::vector_registers(before_.document, operand.name, 0);
  }

  std::optional<mir::Run> physical(const mir::Statement& statement, size_t position) const {
    return mir::vector_registers(after_, statement.operands[position].name, statement.line);
  }

  void bind(const mir::Statement& statement, size_t position, std::optional<mir::Run> run) {
    const mir::Operand& operand = statement.operands[position];
    if (!run) fail(statement.line);
    const int value = before_.value_named.at(operand.name);
    const int first = components_of(before_, operand, statement.line).first.number;
    const auto tuple = tuple_at(run->first + -first, before_.function.values[value].width);
    if (!allocation_[value].empty() && allocation_[value] != tuple) fail(statement.line);
    allocation_[value] = tuple;
  }

  Sides known_sides(const mir::Statement& copy) const {
    return {registers_of(before_, allocation_, copy.operands[0], copy.line),
            registers_of(before_, allocation_, copy.operands[1], copy.line)};
  }

  bool is_unknown(const mir::Statement& copy, size_t side) const {
    return copy.operands[side].kind == Kind::Virtual && !known_sides(copy)[side];
  }

  void cross_off_known_copies() {
    for (Gap& gap : gaps_) {
      std::erase_if(gap.before, [&](const mir::Statement* copy) {
        if (is_unknown(*copy, 0) || is_unknown(*copy, 1)) return false;
        const Sides sides = known_sides(*copy);
        if (sides[0] == sides[1]) return true;
        const auto found = std::ranges::find(gap.after, sides);
        if (found == gap.after.end()) fail(copy->line);
        gap.after.erase(found);
        return true;
      });
    }
    std::erase_if(gaps_, [](const Gap& gap) { return gap.before.empty() && gap.after.empty(); });
  }

  /// Finds the registers on the other side of one copy, if there is one with a side that is known.
  /// The copy is the first in its gap with that side, or has vanished. Unless `may_guess`, there
  /// must be no doubt: no other copy could be the one, or none is left.
  bool learn_one(bool may_guess) {
    for (const Gap& gap : gaps_) {
      for (const mir::Statement* copy : gap.before) {
        const size_t unknown = is_unknown(*copy, 0) ? 0 : 1;
        const size_t known = 1 - unknown;
        if (is_unknown(*copy, known)) continue;
        const std::optional<mir::Run> run = known_sides(*copy)[known];
        const auto found =
            std::ranges::find_if(gap.after, [&](const Sides& each) { return each[known] == run; });
        const bool has_rival = std::ranges::any_of(gap.before, [&](const mir::Statement* other) {
          return other != copy && (is_unknown(*other, known) || known_sides(*other)[known] == run);
        });
        if (found != gap.after.end() && has_rival && !may_guess) continue;
        bind(*copy, unknown, found == gap.after.end() ? run : (*found)[unknown]);
        return true;
      }
    }
    return false;
  }

  const MachineKernel& before_;
  const mir::Document& after_;
  Allocation allocation_;
  std::vector<Gap> gaps_;
};

}  // namespace

Allocation recover_allocation(const MachineKernel& before, const mir::Document& after) {
  return Recovery(before, after).run();
}

}  // namespace pavo::regalloc
