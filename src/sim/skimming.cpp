#include "sim/skimming.h"

#include <algorithm>

#include "base/overloaded.h"

namespace pavo::sim {
namespace {

using namespace thread;

/// Whether a skimmed trip executes the step, whatever becomes of its results.
bool is_essential(const Run& run, const Step& step) {
  const auto has_integers = [&] {
    const Regs& data = step.writes.empty() ? step.reads : step.writes;
    return std::any_of(data.begin(), data.end(),
                       [&](Reg reg) { return !is_float(run.dtype(reg)); });
  };
  const auto holds_integers = [&](int tensor) { return !is_float(run.tensors[tensor].dtype()); };
  if (step.part != Step::Part::Begin) return true;
  return std::visit(Overloaded{
                        [](const Map&) { return false; },
                        [](const Check&) { return false; },
                        [](const Observe&) { return false; },
                        [](const Print&) { return false; },
                        [](const Pin&) { return false; },
                        [&](const CopyAsync& copy) { return holds_integers(copy.source.tensor); },
                        [&](const TmaStore& store) {
                          return holds_integers(run.program.launch.tensor_maps[store.map].tensor);
                        },
                        [&](const auto&) {
                          return (step.reads.empty() && step.writes.empty()) || has_integers();
                        },
                    },
                    step.instruction->action);
}

/// Every register that the step reads.
Regs inputs(const Step& step) {
  Regs all = step.reads;
  const auto add = [&](const auto&... regs) { (all.push_back(regs), ...); };
  std::visit(
      [&](const auto& x) {
        if constexpr (requires { x.address; }) add(x.address.base);
        if constexpr (requires { x.barrier; }) add(x.barrier.base);
        if constexpr (requires { x.target; }) add(x.target.base);
        if constexpr (requires { x.source.base; }) add(x.source.base);
        if constexpr (requires { x.predicate; }) add(x.predicate);
        if constexpr (requires { x.bytes_read; }) add(x.bytes_read);
        if constexpr (requires { x.ranks; }) add(x.ranks);
        if constexpr (requires { x.rank; }) add(x.rank);
        if constexpr (requires { x.parity; }) add(x.parity);
        if constexpr (requires { x.id; }) add(x.id);
        if constexpr (requires { x.condition; }) add(x.condition);
        if constexpr (requires { x.stop; }) add(x.start, x.stop, x.step);
        if constexpr (requires { x.coordinates; }) {
          all.insert(all.end(), x.coordinates.begin(), x.coordinates.end());
        }
      },
      step.instruction->action);
  std::erase(all, absent);
  return all;
}

/// The essential steps, and the Maps that they depend on.
std::vector<bool> find_executed(const Run& run) {
  std::vector<std::vector<int>> writers(run.program.registers.size());
  std::vector<int> open;
  for (int i = 0; i < static_cast<int>(run.code.size()); ++i) {
    const Step& step = run.code[i];
    if (is_essential(run, step)) open.push_back(i);
    for (const Reg reg : step.writes) {
      if (is_float(run.dtype(reg))) continue;
      writers[reg].push_back(i);
      // Such an integer is carried from trip to trip.
      if (std::count(step.reads.begin(), step.reads.end(), reg) > 0) open.push_back(i);
    }
  }
  std::vector<bool> executed(run.code.size());
  while (!open.empty()) {
    const int step = open.back();
    open.pop_back();
    if (executed[step]) continue;
    executed[step] = true;
    for (const Reg reg : inputs(run.code[step])) {
      open.insert(open.end(), writers[reg].begin(), writers[reg].end());
      writers[reg].clear();
    }
  }
  return executed;
}

/// The buffer that an operation writes, or absent.
int written_buffer(const tile::Op& op) {
  return std::visit(
      [](const auto& action) {
        if constexpr (requires { action.target.memory; }) {
          if (action.target.memory.space == Space::Shared) return action.target.memory.index;
        }
        return absent;
      },
      op.action);
}

}  // namespace

bool Skimming::is_possible(const Run& run) {
  const auto looks_at_floats = [&](const Step& step) {
    const auto* map = step.instruction->as<Map>();
    return map != nullptr && !map->results.empty() &&
           is_float(run.dtype(map->operands.back()[0])) && !is_float(run.dtype(map->results[0]));
  };
  return run.options.check && !run.options.print &&
         std::none_of(run.tensors.begin(), run.tensors.end(),
                      [](const TensorMemory& tensor) { return tensor.has_data(); }) &&
         std::none_of(run.code.begin(), run.code.end(), looks_at_floats);
}

Skimming::Skimming(const Run& run) : run_(run), next_(run.code.size() + 1) {
  const std::vector<bool> executed = find_executed(run);
  next_.back() = static_cast<int>(run.code.size());
  for (int i = next_.back() - 1; i >= 0; --i) next_[i] = executed[i] ? i : next_[i + 1];
}

const Skimming::Losses& Skimming::losses(int loop_begin) {
  const auto [found, is_new] = losses_.try_emplace(loop_begin);
  Losses& losses = found->second;
  for (int i = loop_begin; is_new && i < run_.code[loop_begin].partner; ++i) {
    const Step& step = run_.code[i];
    for (const Reg reg : step.writes) {
      if (is_float(run_.dtype(reg))) losses.registers.push_back(reg);
    }
    if (step.instruction->origin == absent) continue;
    const int buffer = written_buffer(run_.kernel.op(step.instruction->origin));
    if (buffer == absent || !is_float(run_.kernel.buffers[buffer].dtype)) continue;
    if (std::count(losses.buffers.begin(), losses.buffers.end(), buffer) == 0) {
      losses.buffers.push_back(buffer);
    }
  }
  return losses;
}

}  // namespace pavo::sim
