#include "advice/traffic.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "advice/warp_accesses.h"
#include "base/text.h"

namespace pavo::advice {
namespace {

constexpr int banks = 32;
constexpr int bank_bytes = 4;
constexpr int sector_bytes = 32;
/// Twofold conflicts already halve a loop that is bound by shared memory. Half-used sectors are
/// usually completed by the next instruction, in the cache.
constexpr double notable_conflicts = 2;
constexpr double notable_sectors = 3;

struct Cost {
  int64_t actual = 0;
  int64_t fewest = 0;
};

/// The units of `size` bytes that these lanes touch.
std::set<int64_t> units(const WarpAccess& access, int size, sim::LaneMask lanes = sim::all_lanes) {
  std::set<int64_t> touched;
  for (int lane = 0; lane < sim::warp_size; ++lane) {
    if (!sim::has_lane(access.lanes & lanes, lane)) continue;
    for (int byte = 0; byte < access.bytes; byte += size) {
      touched.insert(floor_div(access.addresses[lane] + byte, size));
    }
  }
  return touched;
}

/// Lanes are served in groups that ask for 128 bytes at most. They are neighbours, but for AMD's
/// ds_read_b128, which pairs lanes 0-3 with 20-23, 4-7 with 16-19, and so on in each half of a
/// wave.
std::vector<sim::LaneMask> groups_of(const WarpAccess& access, const Target& target) {
  if (target.vendor == Vendor::Amd && access.is_load && access.bytes == 16)
    return {0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000};
  const int size = std::min(sim::warp_size, banks * bank_bytes / access.bytes);
  std::vector<sim::LaneMask> groups;
  for (int first = 0; first < sim::warp_size; first += size)
    groups.push_back(sim::all_lanes >> (sim::warp_size - size) << first);
  return groups;
}

/// Lanes that want one word share it.
void add_passes(const WarpAccess& access, const Target& target, Cost& cost) {
  for (const sim::LaneMask group : groups_of(access, target)) {
    std::array<int, banks> words{};
    for (const int64_t word : units(access, bank_bytes, group)) ++words[floor_mod(word, banks)];
    const int passes = *std::max_element(words.begin(), words.end());
    cost.actual += passes;
    cost.fewest += std::min(passes, 1);
  }
}

void add_sectors(const WarpAccess& access, Cost& cost) {
  cost.actual += std::ssize(units(access, sector_bytes));
  cost.fewest += ceil_div(std::ssize(units(access, access.bytes)) * access.bytes, sector_bytes);
}

int buffer_at(const thread::Program& program, int64_t address) {
  for (const thread::Allocation& allocation : program.allocations) {
    if (address >= allocation.offset && address < allocation.offset + allocation.bytes)
      return allocation.buffer;
  }
  return tile::absent;
}

Finding bank_conflict(const Span& span, const tile::Buffer& buffer, double factor) {
  const bool wide =
      buffer.shape.size() > 1 && buffer.shape.back() * size_in_bytes(buffer.dtype) >= 128;
  return {
      FindingKind::Resource, span,
      text("bank conflicts: a warp's access to `{}` takes {:.3g} times the passes that it could",
           buffer.name, factor),
      buffer.swizzle == 0 && buffer.shape.size() > 1
          ? "declare the buffer with `swizzle=`, pad its rows, or XOR the column with the row"
      : buffer.swizzle < 128 && wide ? "use swizzle=128"
                                     : "have neighbouring threads touch neighbouring words"};
}

Finding uncoalesced(const Span& span, const TensorParameter& tensor, double factor) {
  return {FindingKind::Resource, span,
          text("uncoalesced access: a warp touches {:.3g} times the 32-byte sectors of `{}` that "
               "it needs",
               factor, tensor.name),
          "run neighbouring threads or elements along the last axis, and transpose on chip"};
}

}  // namespace

std::vector<Finding> on_traffic(const tile::Kernel& kernel, const thread::Program& program,
                                const Target& target) {
  std::map<std::tuple<tile::OpId, tile::Space, int>, Cost> costs;
  for (const WarpAccess& access : warp_accesses(kernel, program)) {
    if (access.space == tile::Space::Global) {
      add_sectors(access, costs[{access.origin, access.space, access.tensor}]);
      continue;
    }
    const int buffer = buffer_at(program, access.addresses[sim::first_lane(access.lanes)]);
    if (buffer != tile::absent)
      add_passes(access, target, costs[{access.origin, access.space, buffer}]);
  }
  std::vector<Finding> advice;
  for (const auto& [key, cost] : costs) {
    const auto& [op, space, memory] = key;
    const double factor = static_cast<double>(cost.actual) / static_cast<double>(cost.fewest);
    if (space == tile::Space::Shared && factor >= notable_conflicts) {
      advice.push_back(bank_conflict(kernel.op(op).span, kernel.buffers[memory], factor));
    } else if (space == tile::Space::Global && factor >= notable_sectors) {
      advice.push_back(uncoalesced(kernel.op(op).span, kernel.contract.tensors[memory], factor));
    }
  }
  return advice;
}

}  // namespace pavo::advice
