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

/// The units of `size` bytes that the lanes from `first` up to `end` touch.
std::set<int64_t> units(const WarpAccess& access, int size, int first = 0,
                        int end = sim::warp_size) {
  std::set<int64_t> touched;
  for (int lane = first; lane < end; ++lane) {
    if (!sim::has_lane(access.lanes, lane)) continue;
    for (int byte = 0; byte < access.bytes; byte += size) {
      touched.insert(floor_div(access.addresses[lane] + byte, size));
    }
  }
  return touched;
}

/// Lanes are served in groups that ask for 128 bytes at most; lanes that want one word share it.
void add_passes(const WarpAccess& access, Cost& cost) {
  const int group = std::min(sim::warp_size, banks * bank_bytes / access.bytes);
  for (int first = 0; first < sim::warp_size; first += group) {
    std::array<int, banks> words{};
    for (const int64_t word : units(access, bank_bytes, first, first + group))
      ++words[floor_mod(word, banks)];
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

std::vector<Finding> on_traffic(const tile::Kernel& kernel, const thread::Program& program) {
  std::map<std::tuple<tile::OpId, tile::Space, int>, Cost> costs;
  for (const WarpAccess& access : warp_accesses(kernel, program)) {
    if (access.space == tile::Space::Global) {
      add_sectors(access, costs[{access.origin, access.space, access.tensor}]);
      continue;
    }
    const int buffer = buffer_at(program, access.addresses[sim::first_lane(access.lanes)]);
    if (buffer != tile::absent) add_passes(access, costs[{access.origin, access.space, buffer}]);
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
