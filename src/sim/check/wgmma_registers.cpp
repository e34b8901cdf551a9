#include "sim/check/wgmma_registers.h"

namespace pavo::sim {

WgmmaRegisters::WgmmaRegisters(const Run& run) : run_(run) {
  if (!run.uses<thread::Wgmma>()) return;
  for (int warp = 0; warp < run.warps_per_cluster(); ++warp) {
    warps_.push_back({ZeroedArray<Use>(run.program.registers.size())});
  }
}

void WgmmaRegisters::begin_cluster() {
  for (State& state : warps_) {
    state.retired = static_cast<uint32_t>(state.issued.size());
    state.groups.clear();
  }
}

void WgmmaRegisters::check_read(const Warp& warp, Reg reg) const {
  const State& state = warps_[warp.number];
  const uint32_t wgmma = state.registers[reg].result_of;
  if (wgmma <= state.retired) return;
  run_.fail(warp, {.kind = FindingKind::AsyncUse,
                   .message = "this reads the result of a wgmma that has not finished",
                   .hint = "call `pv.wgmma_wait` first; until then the result can only be the "
                           "accumulator of another wgmma",
                   .trail = {{run_.span(state.issued[wgmma - 1]), "this wgmma is in flight"}}});
}

void WgmmaRegisters::check_write(const Warp& warp, Reg reg) const {
  const State& state = warps_[warp.number];
  const uint32_t wgmma = state.registers[reg].operand_of;
  if (wgmma <= state.retired) return;
  run_.fail(warp, {.kind = FindingKind::AsyncUse,
                   .message = "this overwrites registers that a wgmma is still reading",
                   .hint = "retire that wgmma with `pv.wgmma_wait` before its left operand gets a "
                           "new value",
                   .trail = {{run_.span(state.issued[wgmma - 1]), "this wgmma is in flight"}}});
}

void WgmmaRegisters::issue(const Warp& warp, const Step& step, const thread::Wgmma& wgmma) {
  State& state = warps_[warp.number];
  for (const Reg reg : wgmma.left) check_read(warp, reg);
  bool fenced = state.fences > 0;
  for (const Reg reg : step.reads) fenced &= state.registers[reg].needs_fence <= state.fences;
  if (!fenced) {
    run_.fail(warp, {FindingKind::AsyncUse,
                     "no wgmma.fence lies between this wgmma and the writes to its registers",
                     "the compiler inserts these fences, so this is a bug in Pavo"});
  }
  state.issued.push_back(warp.origin);
  const auto number = static_cast<uint32_t>(state.issued.size());
  for (const Reg reg : wgmma.left) state.registers[reg].operand_of = number;
  for (const Reg reg : wgmma.results) {
    check_write(warp, reg);
    state.registers[reg] = {.result_of = number};
  }
}

void WgmmaRegisters::track(const Warp& warp, const Step& step) {
  State& state = warps_[warp.number];
  if (const auto* wgmma = step.instruction->as<thread::Wgmma>()) return issue(warp, step, *wgmma);
  if (step.instruction->as<thread::Move>() != nullptr) {
    moved_.clear();
    for (const Reg reg : step.reads) moved_.push_back(state.registers[reg]);
    for (size_t i = 0; i < step.writes.size(); ++i) {
      if (step.writes[i] == step.reads[i]) continue;
      check_write(warp, step.writes[i]);
      state.registers[step.writes[i]] = {moved_[i].result_of, 0, moved_[i].needs_fence};
    }
    return;
  }
  for (const Reg reg : step.reads) check_read(warp, reg);
  for (const Reg reg : step.writes) {
    check_write(warp, reg);
    state.registers[reg] = {.needs_fence = state.fences + 1};
  }
}

void WgmmaRegisters::fence(const Warp& warp) {
  if (!warps_.empty()) ++warps_[warp.number].fences;
}

void WgmmaRegisters::commit(const Warp& warp) {
  if (warps_.empty()) return;
  State& state = warps_[warp.number];
  state.groups.push_back(static_cast<uint32_t>(state.issued.size()));
}

void WgmmaRegisters::wait(const Warp& warp, int pending) {
  if (warps_.empty()) return;
  State& state = warps_[warp.number];
  if (static_cast<int>(state.groups.size()) <= pending) return;
  state.retired = *(state.groups.end() - pending - 1);
  state.groups.erase(state.groups.begin(), state.groups.end() - pending);
}

}  // namespace pavo::sim
