#include "sim/code.h"

#include "base/overloaded.h"

namespace pavo::sim {
namespace {

using namespace thread;

struct RegisterList {
  Regs& registers;

  void add(Reg reg) {
    if (reg != absent) registers.push_back(reg);
  }
  void add(const Regs& several) {
    registers.insert(registers.end(), several.begin(), several.end());
  }
  void add(const std::vector<Regs>& lists) {
    for (const Regs& list : lists) add(list);
  }
  void add(const Address& address) { add(address.base); }
  template <typename... Parts>
  void operator()(const Parts&... parts) {
    (add(parts), ...);
  }
};

/// Lists the registers that can hold data. Those that only steer the hardware do not matter.
void list_registers(Step& step) {
  RegisterList reads{step.reads};
  RegisterList writes{step.writes};
  std::visit(
      [&](const auto& action) {
        if constexpr (requires { action.results; }) writes(action.results);
      },
      step.instruction->action);
  std::visit(Overloaded{
                 [&](const Move& x) { reads(x.sources); },
                 [&](const Map& x) { reads(x.operands); },
                 [&](const Shuffle& x) { reads(x.sources); },
                 [&](const Store& x) { reads(x.sources); },
                 [&](const Atomic& x) { reads(x.source); },
                 [&](const StoreMatrix& x) { reads(x.sources); },
                 [&](const Mma& x) { reads(x.left, x.right, x.accumulator); },
                 [&](const Wgmma& x) { reads(x.left, x.accumulator); },
                 [&](const Print& x) { reads(x.values); },
                 [&](const Observe& x) {
                   for (const Observe::Operand& operand : x.operands) reads(operand.elements);
                 },
                 [](const auto&) {},
             },
             step.instruction->action);
}

struct Flattener {
  bool with_ghosts = false;
  std::vector<Step> steps;

  /// Appends the block, then the step that closes it, and returns that step's number.
  int close(int opening, const Block& block, Step::Part part, int begin) {
    add(block);
    const int closing = static_cast<int>(steps.size());
    steps[opening].partner = closing;
    steps.push_back({steps[opening].instruction, part, begin});
    return closing;
  }

  void add(const Block& block) {
    for (const Instruction& instruction : block) {
      if (const auto* ghost = instruction.as<Ghost>()) {
        if (with_ghosts) add(ghost->body);
        continue;
      }
      const int begin = static_cast<int>(steps.size());
      steps.push_back({&instruction});
      list_registers(steps.back());
      if (const auto* branch = instruction.as<If>()) {
        const int middle = close(begin, branch->then, Step::Part::Else, begin);
        close(middle, branch->otherwise, Step::Part::End, begin);
      } else if (const auto* loop = instruction.as<Loop>()) {
        close(begin, loop->body, Step::Part::End, begin);
      } else if (const auto* work = instruction.as<WorkLoop>()) {
        close(begin, work->body, Step::Part::End, begin);
      }
    }
  }
};

}  // namespace

std::vector<Step> flatten(const Block& body, bool with_ghosts) {
  Flattener flattener{with_ghosts};
  flattener.add(body);
  return std::move(flattener.steps);
}

}  // namespace pavo::sim
