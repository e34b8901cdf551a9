#include "sim/check/memory.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::sim {
namespace {

using Kind = Location::Kind;
using thread::Space;

/// Of one tensor. A run that needs more gives up, rather than take all the machine's memory.
constexpr size_t most_pages = size_t{1} << 18;

int smallest_shared_element(const Run& run) {
  int bytes = 8;
  const auto include = [&](DType dtype) { bytes = std::min(bytes, size_in_bytes(dtype)); };
  for (const tile::Buffer& buffer : run.kernel.buffers) include(buffer.dtype);
  for (const Step& step : run.code) {
    std::visit(
        [&](const auto& action) {
          if constexpr (requires { action.address; }) {
            if (action.address.space != Space::Shared) return;
            include(run.dtype(step.writes.empty() ? step.reads[0] : step.writes[0]));
          }
        },
        step.instruction->action);
  }
  return bytes;
}

/// The first operation that writes the tensor, or absent.
OpId first_store(const tile::Kernel& kernel, int tensor) {
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* store = kernel.op(id).as<tile::Store>();
    const auto* tma_store = kernel.op(id).as<tile::TmaStore>();
    if (store == nullptr && tma_store == nullptr) continue;
    const tile::Memory& memory = store != nullptr ? store->target.memory : tma_store->target.memory;
    if (memory.space == Space::Global && memory.index == tensor) return id;
  }
  return absent;
}

}  // namespace

ShadowMemory::Cell& ShadowMemory::Tensor::operator[](int64_t offset) {
  if (last == nullptr || last_number != offset >> page_bits) {
    last_number = offset >> page_bits;
    last = &pages[last_number];
    if (pages.size() > most_pages) throw GaveUp();
  }
  return (*last)[offset & ((1 << page_bits) - 1)];
}

ShadowMemory::ShadowMemory(Run& run, Shadows& shadows, const Clocks& clocks, Accesses& accesses)
    : run_(run),
      shadows_(shadows),
      accesses_(accesses),
      races_(run, clocks, accesses),
      promises_(run, shadows),
      cell_shift_(std::countr_zero<unsigned>(smallest_shared_element(run))),
      forgotten_(run.kernel.buffers.size()),
      tensors_(run.tensors.size()) {
  for (const Step& step : run.code) {
    const auto* atomic = step.instruction->as<thread::Atomic>();
    if (atomic != nullptr && atomic->address.space == Space::Global) {
      tensors_[atomic->address.tensor].has_atomics = true;
    }
  }
}

void ShadowMemory::begin_cluster() {
  shared_.clear();
  for (int rank = 0; rank < run_.program.launch.cluster; ++rank) {
    shared_.emplace_back(run_.program.launch.shared_bytes >> cell_shift_);
  }
}

void ShadowMemory::begin(const Warp& warp, AccessKind kind, int mbarrier) {
  warp_ = &warp;
  kind_ = kind;
  fresh_ = 0;
  id_ = accesses_.record(warp, kind, mbarrier);
  races_.begin(warp, id_);
}

Kind ShadowMemory::kind_at(int64_t address) const {
  const thread::Allocation& allocation = run_.program.allocations[run_.allocation_at(address)];
  return allocation.kind == thread::Allocation::Kind::Buffer ? Kind::Buffer : Kind::Scratch;
}

/// Why the present access may not use what this write left in a buffer, if it may not.
std::optional<Staleness> ShadowMemory::staleness(RecordId writer, int64_t address) const {
  if (writer == 0) return Staleness::Never;
  const Record& write = accesses_[writer];
  if (write.unit != accesses_[id_].unit) return Staleness::EarlierItem;
  const int pipe = run_.program.allocations[run_.allocation_at(address)].pipe;
  std::optional<Staleness> stale;
  for (const Slot& slot : accesses_.slots(*warp_)) {
    if (slot.pipe != pipe) continue;
    if (slot.sequence == write.sequence) return std::nullopt;
    stale = Staleness::EarlierSlot;
  }
  return stale;
}

void ShadowMemory::read_shared(int lane, int64_t address, int bytes, int count, Shadow* shadows) {
  Location location{kind_at(address), absent, address};
  races_.select(lane, location.kind);
  Cell* cell = &shared_cell(warp_->rank, address);
  const int cells = bytes >> cell_shift_;
  if (location.kind == Kind::Scratch) {
    // Scratch is reused for other types, so each of an element's cells keeps a history.
    for (int i = 0; i < count * cells; ++i) races_.read(cell[i].history, location);
    for (int i = 0; i < count; ++i) shadows[i] = cell[i * cells].shadow;
    return;
  }
  for (int i = 0; i < count;) {
    // The elements that follow with the same history fare the same.
    const History before = cell[i * cells].history;
    const int first = i;
    location.at = address + i * bytes;
    races_.read(cell[i * cells].history, location);
    const History after = cell[i * cells].history;
    do {
      cell[i * cells].history = after;
      shadows[i] = cell[i * cells].shadow;
    } while (++i < count && cell[i * cells].history == before && run_.survey == nullptr);
    if (kind_ <= AccessKind::LoadMatrix || before.writer() != fresh_ || fresh_ == 0) {
      qualify(before.writer(), location.at, bytes, {shadows + first, shadows + i});
    }
  }
}

/// Replaces what was read from a buffer if it is stale, and otherwise notes the way that it came.
void ShadowMemory::qualify(RecordId writer, int64_t address, int bytes, std::span<Shadow> shadows) {
  const int buffer = run_.program.allocations[run_.allocation_at(address)].buffer;
  if (writer < forgotten_[buffer])
    return std::fill(shadows.begin(), shadows.end(), Shadows::scalar);
  const std::optional<Staleness> stale = staleness(writer, address);
  if (!stale) fresh_ = writer;
  for (Shadow& shadow : shadows) {
    if (stale) {
      shadow = shadows_.unwritten(warp_->origin, address, *stale);
    } else if (kind_ <= AccessKind::LoadMatrix) {
      shadow = shadows_.moved(shadow, warp_->origin, address, false);
    }
    address += bytes;
  }
}

void ShadowMemory::write_shared(int lane, int rank, int64_t address, int bytes, int count,
                                const Shadow* shadows) {
  Location location{kind_at(address), absent, address};
  races_.select(lane, location.kind);
  Cell* cell = &shared_cell(rank, address);
  const int cells = bytes >> cell_shift_;
  if (location.kind == Kind::Scratch) {
    for (int i = 0; i < count * cells; ++i) races_.write(cell[i].history, location);
    for (int i = 0; i < count; ++i) cell[i * cells].shadow = shadows[i];
    return;
  }
  for (int i = 0; i < count; ++i, cell += cells, location.at += bytes) {
    races_.write(cell->history, location);
    cell->shadow = kind_ == AccessKind::Store
                       ? shadows_.moved(shadows[i], warp_->origin, location.at, true)
                       : shadows[i];
  }
}

Shadow ShadowMemory::contents(Cell& cell, OpId op, const Shadows::Source& source) {
  const bool is_input = run_.tensors[source.tensor].access() == Access::In;
  if (cell.shadow == Shadows::unassigned) {
    cell.shadow = promises_.received(op, source);
  } else if (const Node node = shadows_[cell.shadow];
             is_input && !node.is_constant() &&
             (node.op != op || Shadows::source(node) != source)) {
    cell.shadow = shadows_.element(node.kind, node.tag, op, source);
  }
  return cell.shadow;
}

Shadow ShadowMemory::read_tensor(int lane, int tensor, int64_t offset, int into) {
  Cell& cell = tensors_[tensor][offset];
  if (run_.tensors[tensor].access() != Access::In) {
    races_.select(lane, Kind::Tensor);
    races_.read(cell.history, {Kind::Tensor, tensor, offset});
  }
  return contents(cell, warp_->origin, {tensor, offset, into});
}

bool ShadowMemory::is_to_be_written(int tensor, int64_t offset) {
  const Footprint* footprint = footprint_of(run_.kernel.contract, tensor);
  if (footprint == nullptr) return true;
  run_.scope.bind(footprint->indices, run_.tensors[tensor].index_of(offset));
  return run_.scope(footprint->condition) != 0;
}

/// Takes the element's new shadow, and says what is wrong with it.
std::optional<Problem> ShadowMemory::replace(int lane, int tensor, int64_t offset, Shadow shadow) {
  const TensorMemory& memory = run_.tensors[tensor];
  Cell& cell = tensors_[tensor][offset];
  const RecordId writer = cell.history.writer();
  if (writer != 0 && memory.access() == Access::Out) {
    const Index index = memory.index_of(offset);
    const Place first = accesses_.place(writer, cell.history.writer_lane());
    return Problem{FindingKind::Coverage,
                   text("{} is written twice", memory.spell(index)),
                   "each element of an `Out` tensor is written exactly once",
                   {{run_.span(first.op), run_.describe(first) + " writes it first"}},
                   index};
  }
  if (!is_to_be_written(tensor, offset)) {
    const Index index = memory.index_of(offset);
    return Problem{
        FindingKind::Coverage,
        text("{} is written, but is not to be", memory.spell(index)),
        "mask this store, or widen the condition",
        {{footprint_of(run_.kernel.contract, tensor)->span, "this lists what is written"}},
        index};
  }
  races_.select(lane, Kind::Tensor);
  races_.write(cell.history, {Kind::Tensor, tensor, offset});
  cell.shadow = shadow;
  const bool is_final = memory.access() == Access::Out && !tensors_[tensor].has_atomics;
  if (!is_final && writer == 0) tensors_[tensor].deferred.push_back(offset);
  if (!is_final && !shadows_[shadow].is_garbage()) return std::nullopt;
  return promises_.judge(tensor, offset, shadow);
}

void ShadowMemory::write_tensor(int lane, int tensor, int64_t offset, Shadow shadow) {
  std::optional<Problem> problem = replace(lane, tensor, offset, shadow);
  if (run_.surveys(*warp_, FindingKind::TagMismatch) ||
      run_.surveys(*warp_, FindingKind::Coverage) ||
      run_.surveys(*warp_, FindingKind::Uninitialized)) {
    const TensorMemory& memory = run_.tensors[tensor];
    run_.survey->mark(memory.name(), memory.index_of(offset), warp_->thread(lane),
                      problem.has_value());
  } else if (problem) {
    run_.fail(*warp_, lane, std::move(*problem));
  }
}

void ShadowMemory::update(int lane, const thread::Atomic& atomic, int64_t at, Shadow shadow) {
  const int tensor = atomic.address.tensor;
  const DType dtype = run_.dtype(atomic.source);
  const OpId op = warp_->origin;
  if (atomic.address.space == Space::Shared) {
    Shadow old = Shadows::unassigned;
    read_shared(lane, at, size_in_bytes(dtype), 1, &old);
    shared_cell(warp_->rank, at).shadow = shadows_.apply(atomic.function, old, shadow, dtype, op);
    return;
  }
  shadow =
      shadows_.apply(atomic.function, read_tensor(lane, tensor, at, absent), shadow, dtype, op);
  tensors_[tensor][at].shadow = shadow;
  if (!shadows_[shadow].is_garbage()) return;
  if (auto problem = promises_.judge(tensor, at, shadow))
    run_.fail(*warp_, lane, std::move(*problem));
}

/// Marks the written and unwritten elements near the first that is missing.
void ShadowMemory::survey_unwritten(int tensor, const Index& first) {
  constexpr int64_t reach = Picture::largest_extent / 4;
  const TensorMemory& memory = run_.tensors[tensor];
  run_.survey->mark(memory.name(), first, absent, true);
  const size_t rank = first.size();
  Index window(rank, 1);
  for (size_t axis = rank - std::min<size_t>(rank, 2); axis < rank; ++axis)
    window[axis] = 2 * reach;
  Index step(rank);
  do {
    Index index = first;
    for (size_t axis = 0; axis < rank; ++axis) index[axis] += step[axis] - window[axis] / 2;
    if (!memory.contains(index)) continue;
    const History history = tensors_[tensor][memory.offset_of(index)].history;
    const int thread = history.write == 0
                           ? absent
                           : accesses_.place(history.writer(), history.writer_lane()).thread;
    run_.survey->mark(memory.name(), index, thread, history.write == 0);
  } while (next_index(step, window));
}

void ShadowMemory::judge_at_end(int tensor, int64_t offset) {
  if (!is_to_be_written(tensor, offset)) return run_.spend(1);
  const TensorMemory& memory = run_.tensors[tensor];
  Cell& cell = tensors_[tensor][offset];
  const History& history = cell.history;
  if (memory.access() == Access::Out && history.write == 0) {
    const Index index = memory.index_of(offset);
    if (run_.survey != nullptr) survey_unwritten(tensor, index);
    run_.fail(
        Place{first_store(run_.kernel, tensor)},
        {FindingKind::Coverage,
         text("nothing writes {}", memory.spell(index)),
         "check that the grid and the masks reach the edges of the output: `pv.cdiv` rounds up",
         {{run_.span(absent), "no item of this grid does"}},
         index});
  }
  const bool has_atomics = tensors_[tensor].has_atomics;
  if (memory.access() == Access::Out && !has_atomics) return;
  if (has_atomics && !run_.options.schedule.empty()) return;
  const bool untouched = history.write == 0 && (history.reads == 0 || !has_atomics);
  const Shadow shadow = contents(cell, absent, {tensor, offset});
  if (untouched && !promises_.has_promise(tensor)) return;
  auto problem = promises_.judge(tensor, offset, shadow);
  if (!problem) return;
  if (untouched) run_.fail(Place{first_store(run_.kernel, tensor)}, std::move(*problem));
  const auto [id, lane] = has_atomics && history.reads != 0
                              ? races_.latest(history.reads)
                              : std::pair{history.writer(), history.writer_lane()};
  run_.fail(accesses_.place(id, lane), std::move(*problem));
}

void ShadowMemory::judge_outputs() {
  const Options& options = run_.options;
  if (options.watched && run_.tensors[options.watched->tensor].contains(options.watched->index)) {
    const int tensor = options.watched->tensor;
    judge_at_end(tensor, run_.tensors[tensor].offset_of(options.watched->index));
  }
  for (int tensor = 0; tensor < static_cast<int>(tensors_.size()); ++tensor) {
    const TensorMemory& memory = run_.tensors[tensor];
    const bool is_promised = memory.access() == Access::InOut && promises_.has_promise(tensor);
    if (memory.empty() || (memory.access() != Access::Out && !is_promised)) continue;
    if (!options.schedule.empty()) {
      for (const int64_t offset : tensors_[tensor].deferred) judge_at_end(tensor, offset);
      continue;
    }
    Index index(memory.shape().size());
    do {
      if (is_promised) run_.spend(1);
      judge_at_end(tensor, memory.offset_of(index));
    } while (next_index(index, memory.shape()));
  }
}

}  // namespace pavo::sim
