// The rules on where operations may stand: before the grid, beside roles, and around pipes.
#include <algorithm>
#include <map>

#include "base/finding.h"
#include "base/text.h"
#include "front/passes.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using namespace tile;

constexpr int64_t most_warps = 32;

[[noreturn]] void fail(const Span& span, std::string message, std::string hint,
                       FindingKind kind = FindingKind::Type) {
  throw UserError(kind, span, std::move(message), std::move(hint));
}

bool has_effect(const Op& op) {
  return op.as<Store>() || op.as<Atomic>() || op.as<CopyAsync>() || op.as<CopyCommit>() ||
         op.as<CopyWait>() || op.as<TmaLoad>() || op.as<TmaStore>() || op.as<TmaStoreWait>() ||
         op.as<Wgmma>() || op.as<WgmmaWait>() || op.as<Sync>() || op.as<PipeCall>() ||
         op.as<BarrierCall>() || op.as<Hint>();
}

bool makes_tile(const Kernel& kernel, const Op& op) {
  return std::any_of(op.results.begin(), op.results.end(),
                     [&](ValueId value) { return !kernel.value(value).shape.empty(); });
}

/// Whether it loads from memory that the kernel might also write.
bool reads_mutable(const Kernel& kernel, const Op& op) {
  const auto* load = op.as<Load>();
  return load != nullptr &&
         (load->source.memory.space == Space::Shared ||
          kernel.contract.tensors[load->source.memory.index].access != Access::In);
}

void check_before_grid(const Kernel& kernel, const Op& op) {
  if (has_effect(op) || reads_mutable(kernel, op) || op.as<Print>() != nullptr) {
    fail(op.span, "this is outside the grid loop, where only arithmetic and loads of inputs can be",
         "move it into `for ... in pv.grid(...)`");
  }
  for (const Region& region : op.regions) {
    for (const OpId inner : region.ops) check_before_grid(kernel, kernel.op(inner));
  }
}

void check_roles(Kernel& kernel, std::optional<int> declared_warps) {
  const std::vector<OpId> all = roles(kernel);
  std::set<std::string> names;
  int64_t warps = all.empty() ? declared_warps.value_or(kernel.warps) : 0;
  Span culprit = kernel.span;
  for (const OpId id : all) {
    const Role& role = *kernel.op(id).as<Role>();
    culprit = kernel.op(id).span;
    if (!names.insert(role.name).second) {
      fail(culprit, text("there are two roles named \"{}\"", role.name),
           "rename one, or give one role several `copies`");
    }
    const auto schedule = kernel.op(kernel.grid).as<Grid>()->schedule;
    if (role.alternate && schedule == Grid::Schedule::OneItemPerBlock) {
      fail(culprit, "copies can take items in turn only if a block has several",
           "pass persistent=True to pv.grid");
    }
    warps += int64_t{role.warps} * role.copies;
    if (warps > most_warps) break;
  }
  if (warps > most_warps) {
    fail(culprit, text("this makes {} warps, but a block has at most {}", warps, most_warps),
         "use fewer warps", FindingKind::Resource);
  }
  if (declared_warps && *declared_warps != warps) {
    fail(kernel.span,
         text("the kernel declares {} warps, but its roles have {}", *declared_warps, warps),
         "leave out `warps=`: the roles decide");
  }
  kernel.warps = static_cast<int>(warps);
  if (all.empty()) return;
  for (size_t id = 0; id < kernel.ops.size(); ++id) {
    const Op& op = kernel.ops[id];
    if (!has_effect(op) && !makes_tile(kernel, op) && op.as<Print>() == nullptr) continue;
    if (role_of(kernel, static_cast<OpId>(id)) != absent) continue;
    fail(op.span, "in a kernel with roles, only scalar arithmetic and loads can be outside them",
         "move this into the role that should do it");
  }
}

void check_pipe(const Kernel& kernel, int pipe) {
  const std::string& name = kernel.pipes[pipe].name;
  const Op* producing = nullptr;
  const Op* consuming = nullptr;
  OpId producer = absent;
  for (size_t id = 0; id < kernel.ops.size(); ++id) {
    const Op& op = kernel.ops[id];
    const auto* call = op.as<PipeCall>();
    if (call == nullptr || call->pipe != pipe) continue;
    if (call->action == PipeAction::Wait || call->action == PipeAction::Release) {
      consuming = &op;
      continue;
    }
    const OpId role = role_of(kernel, static_cast<OpId>(id));
    const Team team = team_of(kernel, role);
    if ((producing != nullptr && role != producer) || (team.copies > 1 && !team.alternate)) {
      fail(op.span, text("`{}` has more than one producer", name),
           "acquire and commit in one role with one copy, or use a pipe for each producer");
    }
    producing = &op;
    producer = role;
  }
  if (producing != nullptr && consuming == nullptr) {
    fail(producing->span, text("`{}` has no consumer", name), "call wait() and release() on it");
  }
  if (producing == nullptr && consuming != nullptr) {
    fail(consuming->span, text("`{}` has no producer", name), "call acquire() and commit() on it");
  }
}

void check_slots(const Kernel& kernel) {
  std::map<int, int> multicast_axes;
  for (const Op& op : kernel.ops) {
    for (const Memory& memory : memories_of(op)) {
      if (memory.space == Space::Global || memory.slot != absent) continue;
      if (kernel.buffers[memory.index].pipe == absent) continue;
      fail(op.span,
           text("`{}` belongs to a pipe, but is used without a slot", name_of(kernel, memory)),
           "reach it through the slot that acquire() or wait() returns");
    }
    const auto* load = op.as<TmaLoad>();
    if (load == nullptr || load->multicast == absent) continue;
    const int pipe = kernel.buffers[load->target.memory.index].pipe;
    if (multicast_axes.emplace(pipe, load->multicast).first->second != load->multicast) {
      fail(op.span, text("`{}` is multicast along two axes", kernel.pipes[pipe].name),
           "use a pipe for each axis");
    }
  }
}

void check_skips(const Kernel& kernel) {
  const Op* busy = nullptr;
  for (const Op& op : kernel.ops) {
    if (op.as<Skip>() != nullptr && busy != nullptr) {
      fail(op.span, text("this `continue` comes after the work on line {}", busy->span.line),
           "only arithmetic and loads of inputs can precede it; move it up, or use an `if`");
    }
    const bool works = has_effect(op) || reads_mutable(kernel, op) || op.as<Role>() != nullptr;
    if (works && busy == nullptr) busy = &op;
  }
}

template <typename List>
void make_names_unique(List& list, const char* fallback, std::set<std::string> taken) {
  for (auto& entry : list) {
    const std::string stem = entry.name.empty() ? fallback : entry.name;
    entry.name = stem;
    for (int copy = 2; !taken.insert(entry.name).second; ++copy)
      entry.name = text("{}_{}", stem, copy);
  }
}

}  // namespace

void sink_into_grid(Kernel& kernel) {
  std::vector<OpId> kept;
  std::vector<OpId> sunk;
  std::set<ValueId> outside;
  for (const OpId id : kernel.body.ops) {
    if (id == kernel.grid) continue;
    const Op& op = kernel.op(id);
    check_before_grid(kernel, op);
    const Values read = operands(op);
    const bool stays =
        is_arithmetic(op.action) && !makes_tile(kernel, op) &&
        std::all_of(read.begin(), read.end(), [&](ValueId x) { return outside.contains(x); });
    (stays ? kept : sunk).push_back(id);
    if (stays) outside.insert(op.results.begin(), op.results.end());
  }
  if (kernel.grid == absent) {
    fail(kernel.span, "this kernel has no grid loop", "put its work under `for i in pv.grid(n):`");
  }
  kept.push_back(kernel.grid);
  kernel.body.ops = kept;
  std::vector<OpId>& body = kernel.ops[kernel.grid].regions[0].ops;
  body.insert(body.begin(), sunk.begin(), sunk.end());
}

void check_structure(Kernel& kernel, std::optional<int> declared_warps) {
  std::set<std::string> tensors;
  for (const TensorParameter& tensor : kernel.contract.tensors) tensors.insert(tensor.name);
  make_names_unique(kernel.buffers, "shared", tensors);
  make_names_unique(kernel.pipes, "pipe", {});
  make_names_unique(kernel.barriers, "barriers", {});
  check_roles(kernel, declared_warps);
  check_skips(kernel);
  check_slots(kernel);
  for (size_t pipe = 0; pipe < kernel.pipes.size(); ++pipe)
    check_pipe(kernel, static_cast<int>(pipe));
}

}  // namespace pavo::front
