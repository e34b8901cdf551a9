#include "regalloc/apply.h"

#include <set>

#include "base/text.h"
#include "regalloc/liveness.h"
#include "regalloc/scan.h"

namespace pavo::regalloc {
namespace {

using Kind = mir::Operand::Kind;

class Rewriter {
 public:
  Rewriter(const MachineKernel& kernel, const Allocation& allocation)
      : kernel_(kernel), allocation_(allocation), liveness_(kernel.function) {
    liveness_.walk(
        [&](int, const Instruction& instruction, Liveness::Moment moment, const PartSet& held) {
          if (moment != Liveness::Moment::Before) return;
          for (const Operand& each : instruction.operands)
            held_[{instruction.line, each.value}] = held.of(each.value);
        });
  }

  std::string rewrite() {
    forget_virtual_registers();
    for (size_t position = 0; position < document_.blocks.size(); ++position) {
      const mir::Block& block = document_.blocks[position];
      list_live_ins(block, kernel_.first_of_block[position]);
      for (const mir::Statement& statement : block.statements) rewrite(statement);
    }
    std::string result;
    const char* done = document_.text.begin();
    for (const auto& [start, edit] : edits_) {
      result.append(done, start).append(edit.second);
      done = start + edit.first;
    }
    return result.append(done, document_.text.end());
  }

 private:
  void replace(std::string_view old, std::string replacement) {
    edits_[old.data()] = {old.size(), std::move(replacement)};
  }

  void forget_virtual_registers() {
    bool is_in_list = false;
    for (const std::string_view line : words_of(document_.properties, "\n")) {
      is_in_list = line.starts_with("registers:") || (is_in_list && line.starts_with(' '));
      std::string_view rest = after(line, "virtual-reg: '");
      if (is_in_list) {
        replace(line, "");
      } else if (!rest.empty()) {
        replace(take_until(rest, "'"), "");
      }
    }
  }

  void list_live_ins(const mir::Block& block, int first) {
    const std::vector<std::string_view> listed = words_of(after(block.live_ins, ":"), ", \r");
    std::set<std::string> names(listed.begin(), listed.end());
    for (const Part& part : liveness_.held_at_start(first)) {
      for (int component = 0; component < widest_value; ++component) {
        if ((part.components >> component & 1) != 0)
          names.insert(mir::spell({allocation_[part.value][component], 1}));
      }
    }
    if (names.empty()) return;
    const std::string line = "    liveins: " + join(names);
    if (block.live_ins.empty()) {
      replace(block.header, text("{}\n{}", block.header, line));
    } else {
      replace(block.live_ins, line);
    }
  }

  /// Which of the components that it reads are held, and which it reads.
  std::pair<Components, Components> contents(const mir::Operand& read, int line) const {
    if (read.kind != Kind::Virtual) return {read.is_undef ? 0 : 1, 1};
    const mir::Run run = components_of(kernel_, read, line);
    const Components wanted = component_range(run.first.number, run.count);
    const Components held = held_.at({line, kernel_.value_named.at(read.name)});
    return {read.is_undef ? 0 : held & wanted, wanted};
  }

  bool changes_nothing(const mir::Statement& statement) const {
    const std::vector<mir::Operand>& operands = statement.operands;
    if (statement.opcode != "COPY" || operands.size() != 2) return false;
    const auto target = registers_of(kernel_, allocation_, operands[0], statement.line);
    if (!target || target != registers_of(kernel_, allocation_, operands[1], statement.line))
      return false;
    // Otherwise the copy is what tells LLVM that the registers count as written.
    const auto [held, wanted] = contents(operands[1], statement.line);
    return held == wanted;
  }

  void rewrite(const mir::Statement& statement) {
    if (statement.is_bundled) {
      document_.refuse(statement.line,
                       "an allocation cannot be applied once LLVM has split tuples into bundles");
    }
    if (statement.opcode.starts_with("DBG_") || changes_nothing(statement))
      return replace(statement.text, "");
    for (const mir::Operand& operand : statement.operands) {
      const auto run = registers_of(kernel_, allocation_, operand, statement.line);
      if (!run) continue;
      std::string spelling;
      // What was killed may live on in a copy that is now gone.
      for (const std::string_view flag : words_of({operand.text.begin(), operand.name.begin()})) {
        if (!is_one_of(flag, {"killed", "undef"})) spelling += text("{} ", flag);
      }
      if (!operand.is_write && contents(operand, statement.line).first == 0) spelling += "undef ";
      if (operand.kind == Kind::Virtual && !contains(spelling, "renamable"))
        spelling += "renamable ";
      spelling += mir::spell(*run);
      if (operand.tied_to) spelling += text("(tied-def {})", *operand.tied_to);
      replace(operand.text, spelling);
    }
  }

  const MachineKernel& kernel_;
  const mir::Document& document_ = kernel_.document;
  const Allocation& allocation_;
  Liveness liveness_;
  std::map<std::pair<int, int>, Components> held_;  ///< By line and value.
  std::map<const char*, std::pair<size_t, std::string>> edits_;
};

}  // namespace

std::string apply_allocation(const MachineKernel& kernel, const Allocation& allocation) {
  return Rewriter(kernel, allocation).rewrite();
}

std::optional<mir::Run> registers_of(const MachineKernel& kernel, const Allocation& allocation,
                                     const mir::Operand& operand, int line) {
  if (operand.kind != Kind::Virtual)
    return mir::vector_registers(kernel.document, operand.name, line);
  const std::vector<Register>& tuple = allocation[kernel.value_named.at(operand.name)];
  if (tuple.empty()) return std::nullopt;
  const mir::Run part = components_of(kernel, operand, line);
  return mir::Run{tuple[part.first.number], part.count};
}

}  // namespace pavo::regalloc
