// Tiled TMA: boxes of a tensor to and from shared memory, 16 bytes at a time.
#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "sim/machine.h"
#include "target/descriptor.h"

namespace pavo::sim {
namespace {

constexpr int chunk_bytes = 16;
constexpr int shared_alignment = 128;
constexpr int largest_box_extent = 256;
constexpr size_t largest_rank = 5;

/// What the driver asks of a tensor map.
bool is_encodable(const TensorMap& map, const TensorMemory& tensor) {
  const int64_t row_bytes = map.box.back() * tensor.element_bytes();
  const auto fits = [](int64_t extent) { return extent >= 1 && extent <= largest_box_extent; };
  return map.box.size() == tensor.shape().size() && map.box.size() <= largest_rank &&
         std::all_of(map.box.begin(), map.box.end(), fits) && row_bytes % chunk_bytes == 0 &&
         (map.swizzle == 0 || row_bytes == map.swizzle);
}

/// Turns the coordinates of a map with a sliced axis into the element whose address they give, and
/// returns the row at which they leave that axis.
int64_t remove_slice_axes(const TensorMap& map, const TensorMemory& tensor, Index& origin) {
  const int64_t wraps = origin.at(0);
  const int64_t stop = origin.at(1);
  origin.erase(origin.begin(), origin.begin() + 2);
  int64_t& row = origin.at(map.sliced_axis);
  row += stop - wraps;
  expect(wraps == slice_reach && stop >= 0 && stop <= tensor.shape()[map.sliced_axis] && row >= 0 &&
             map.box.size() + 2 <= largest_rank,
         "a box of a slice would leave its tensor");
  return stop;
}

}  // namespace

/// Calls `visit(address, offset, count)` for each chunk of the box, of which the first `count`
/// elements are inside the tensor.
template <typename Visit>
void Machine::for_each_chunk(const Warp& warp, int lane, const TensorMap& map,
                             const Regs& coordinates, int64_t address, const Visit& visit) {
  const TensorMemory& tensor = run_.tensors[map.tensor];
  expect(is_encodable(map, tensor), "no tensor map has this box");
  const int64_t elements = chunk_bytes / tensor.element_bytes();
  Index origin;
  for (const Reg coordinate : coordinates) {
    need_defined(warp, coordinate, LaneMask{1} << lane, "index");
    origin.push_back(warp.registers[coordinate][lane]);
  }
  const int64_t stop = map.sliced_axis == absent ? 0 : remove_slice_axes(map, tensor, origin);
  if (origin.back() % elements != 0) {
    run_.fail(warp, lane,
              {.kind = FindingKind::Bounds,
               .message = text("this box starts at column {} of `{}`, but TMA needs a multiple of "
                               "{} (16 bytes)",
                               origin.back(), tensor.name(), elements),
               .element = origin});
  }
  if (address % shared_alignment != 0) {
    run_.fail(warp, lane,
              {FindingKind::Bounds, text("TMA needs shared memory aligned to {} bytes, not byte {}",
                                         shared_alignment, address)});
  }
  run_.spend(tile::element_count(map.box) / warp_size);

  const std::span<const int64_t> rows(map.box.data(), map.box.size() - 1);
  Index within(map.box.size());
  Index row(map.box.size());
  do {
    for (size_t axis = 0; axis < rows.size(); ++axis) row[axis] = origin[axis] + within[axis];
    const bool inside =
        tensor.contains(row) && (map.sliced_axis == absent || row[map.sliced_axis] < stop);
    const int64_t start = inside ? tensor.offset_of(row) : 0;
    for (int64_t column = origin.back(); column < origin.back() + map.box.back();
         column += elements, address += chunk_bytes) {
      const int64_t left = inside && column >= 0 ? tensor.shape().back() - column : 0;
      visit(swizzled(address, map.swizzle), start + column,
            static_cast<int>(std::clamp<int64_t>(left, 0, elements)));
    }
  } while (next_index(within, rows));
}

void Machine::execute(Warp& warp, const thread::TmaLoad& load) {
  const TensorMap& map = run_.program.launch.tensor_maps.at(load.map);
  const TensorMemory& tensor = run_.tensors[map.tensor];
  Chunk chunk(tensor.dtype(), chunk_bytes / tensor.element_bytes());
  for_each_bit(warp.active, [&](int lane) {
    const int64_t target = address_of(warp, lane, load.target);
    const int allocation = run_.allocation_at(target);
    const uint64_t ranks = load.ranks == absent ? 1 << warp.rank : warp.registers[load.ranks][lane];
    for_each_bit(ranks, [&](int rank) {
      const int mbarrier = find_mbarrier(warp, lane, rank, load.barrier);
      if (warp.skimmed_loop == absent || !is_float(tensor.dtype())) {
        if (checks_ != nullptr) checks_->memory.begin(warp, AccessKind::TmaLoad, mbarrier);
        for_each_chunk(warp, lane, map, load.coordinates, target,
                       [&](int64_t address, int64_t offset, int count) {
                         read_tensor(lane, map.tensor, offset, count, allocation, chunk);
                         write_shared(warp, lane, rank, address, chunk);
                       });
      }
      signal(warp, LaneMask{1} << lane, mbarrier, 0,
             -tile::element_count(map.box) * tensor.element_bytes());
    });
  });
}

void Machine::execute(Warp& warp, const thread::TmaStore& store) {
  const TensorMap& map = run_.program.launch.tensor_maps.at(store.map);
  TensorMemory& tensor = run_.tensors[map.tensor];
  Chunk chunk(tensor.dtype(), chunk_bytes / tensor.element_bytes());
  begin_access(warp, AccessKind::TmaStore);
  for_each_bit(warp.active, [&](int lane) {
    for (const Reg coordinate : store.coordinates) {
      const int64_t start = warp.registers[coordinate][lane];
      if (start >= 0) continue;
      run_.fail(warp, lane,
                {FindingKind::Bounds,
                 text("a TMA store cannot start before its tensor, but this one starts at {} of "
                      "`{}`",
                      start, tensor.name())});
    }
    for_each_chunk(warp, lane, map, store.coordinates, address_of(warp, lane, store.source),
                   [&](int64_t address, int64_t offset, int count) {
                     read_shared(warp, lane, address, chunk);
                     write_tensor(lane, map.tensor, offset, count, chunk);
                     // The hardware clips to whole chunks, so it also writes the row's padding.
                     if (count == 0 || !tensor.has_data()) return;
                     for (int i = count; i < chunk.count; ++i) {
                       tensor.store(offset + i, chunk.values[i]);
                     }
                   });
  });
}

}  // namespace pavo::sim
