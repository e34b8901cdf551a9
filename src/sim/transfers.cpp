// The instructions by which threads move data to and from memory.
#include <algorithm>

#include "base/text.h"
#include "sim/arithmetic.h"
#include "sim/machine.h"

namespace pavo::sim {
namespace {

using thread::Space;
constexpr int matrix_rows = 8;
constexpr int row_bytes = 16;

/// Where ldmatrix and stmatrix keep one element of a row.
struct MatrixSlot {
  int lane = 0;
  int reg = 0;
};

/// `row` counts through all the matrices, and `word` elements make 32 bits.
MatrixSlot matrix_slot(int row, int column, int word, bool transposed) {
  const int first = row / matrix_rows * word;
  row %= matrix_rows;
  if (transposed) std::swap(row, column);
  return {4 * row + column / word, first + column % word};
}

/// What is read from an input gains the fields of its indices that it lacks.
void gain_fields_of_indices(Checks& checks, const Warp& warp, int lane,
                            const thread::Address& address, std::span<Shadow> elements) {
  Shadows& shadows = checks.shadows;
  const TagId gained = shadows[checks.registers.of(warp, address.base)[lane]].tag;
  if (gained == no_fields) return;
  for (Shadow& shadow : elements) {
    const Node node = shadows[shadow];
    if (node.kind != Node::Kind::Element) continue;
    shadow = shadows.element(node.kind, shadows.tags.complete(node.tag, gained), node.op,
                             Shadows::source(node));
  }
}

}  // namespace

Machine::Chunk::Chunk(DType type, size_t elements)
    : dtype(type), element_bytes(size_in_bytes(type)), count(static_cast<int>(elements)) {
  expect(bytes() <= 16 && std::has_single_bit(elements),
         "an access must be 1, 2, 4, 8 or 16 bytes");
}

void Machine::Chunk::clear_from(int first) {
  std::fill(values.begin() + first, values.begin() + count, 0);
  std::fill(shadows.begin() + first, shadows.begin() + count, Shadows::zero);
}

LaneMask Machine::accessing_lanes(const Warp& warp, const thread::Address& address,
                                  Reg predicate) const {
  need_defined(warp, predicate, warp.active, "mask");
  const LaneMask lanes = warp.where(predicate);
  need_defined(warp, address.base, lanes, "index");
  return lanes;
}

void Machine::begin_access(const Warp& warp, AccessKind kind) {
  if (checks_ != nullptr) checks_->memory.begin(warp, kind);
}

std::byte* Machine::shared_bytes(const Warp& warp, int lane, int rank, int64_t address,
                                 int64_t bytes) {
  const int allocation = run_.allocation_at(address);
  if (allocation == absent || run_.allocation_at(address + bytes - 1) != allocation ||
      run_.program.allocations[allocation].kind == thread::Allocation::Kind::Barriers) {
    run_.fail(warp, lane,
              {FindingKind::Bounds,
               text("this access is at byte {} of shared memory, outside every buffer", address)});
  }
  if ((address & (bytes - 1)) != 0) {
    run_.fail(warp, lane,
              {FindingKind::Bounds, text("this access of {} bytes at {} is misaligned", bytes,
                                         run_.shared_element_name(address))});
  }
  return &shared_[rank][address];
}

int64_t Machine::tensor_offset(const Warp& warp, int lane, const thread::Address& address,
                               int count, int64_t alignment) const {
  const TensorMemory& tensor = run_.tensors[address.tensor];
  const int64_t bytes = address_of(warp, lane, address);
  const int64_t offset = bytes >> std::countr_zero<unsigned>(tensor.element_bytes());
  if (!tensor.holds(offset, count)) {
    run_.fail(
        warp, lane,
        {.kind = FindingKind::Bounds,
         .message = text("this access is outside `{}`, whose shape is ({}): it is {} elements "
                         "from the first",
                         tensor.name(), join(tensor.shape()), offset),
         .hint = "`pv.load` and `pv.store` take a mask"});
  }
  if (((tensor.address() + bytes) & (alignment - 1)) != 0) {
    run_.fail(warp, lane,
              {FindingKind::Bounds,
               text("this access of {} bytes is misaligned: it is {} bytes into `{}`", alignment,
                    bytes, tensor.name())});
  }
  return offset;
}

void Machine::read_shared(const Warp& warp, int lane, int64_t address, Chunk& chunk) {
  const std::byte* from = shared_bytes(warp, lane, warp.rank, address, chunk.bytes());
  for (int i = 0; i < chunk.count; ++i, from += chunk.element_bytes) {
    chunk.values[i] = load_value(from, chunk.dtype, chunk.element_bytes);
  }
  if (checks_ == nullptr) return;
  checks_->memory.read_shared(lane, address, chunk.element_bytes, chunk.count,
                              chunk.shadows.data());
}

void Machine::write_shared(const Warp& warp, int lane, int rank, int64_t address,
                           const Chunk& chunk) {
  std::byte* to = shared_bytes(warp, lane, rank, address, chunk.bytes());
  for (int i = 0; i < chunk.count; ++i, to += chunk.element_bytes) {
    store_value(to, chunk.element_bytes, chunk.values[i]);
  }
  if (checks_ == nullptr) return;
  checks_->memory.write_shared(lane, rank, address, chunk.element_bytes, chunk.count,
                               chunk.shadows.data());
}

/// Fills the chunk with `count` elements and then zeros. They are bound for the allocation `into`.
void Machine::read_tensor(int lane, int tensor, int64_t offset, int count, int into, Chunk& chunk) {
  const TensorMemory& memory = run_.tensors[tensor];
  expect(memory.dtype() == chunk.dtype, "an access must have its tensor's type");
  for (int i = 0; i < count; ++i) {
    chunk.values[i] = memory.load(offset + i);
    if (checks_ == nullptr) continue;
    const Shadow shadow = checks_->memory.read_tensor(lane, tensor, offset + i, into);
    chunk.shadows[i] = shadow;
    if (!memory.has_data() && is_float(chunk.dtype) && checks_->shadows[shadow].is_constant()) {
      chunk.values[i] = encode_float(chunk.dtype, checks_->shadows[shadow].constant());
    }
  }
  chunk.clear_from(count);
}

void Machine::write_tensor(int lane, int tensor, int64_t offset, int count, const Chunk& chunk) {
  TensorMemory& memory = run_.tensors[tensor];
  expect(memory.dtype() == chunk.dtype, "an access must have its tensor's type");
  expect(memory.access() != Access::In, "an input cannot be written");
  for (int i = 0; i < count; ++i) {
    memory.store(offset + i, chunk.values[i]);
    if (checks_ != nullptr)
      checks_->memory.write_tensor(lane, tensor, offset + i, chunk.shadows[i]);
  }
}

void Machine::from_registers(const Warp& warp, int lane, const Reg* sources, Chunk& chunk) const {
  for (int i = 0; i < chunk.count; ++i) {
    chunk.values[i] = warp.registers[sources[i]][lane];
    if (checks_ != nullptr) chunk.shadows[i] = checks_->registers.of(warp, sources[i])[lane];
  }
}

void Machine::to_registers(Warp& warp, int lane, const Reg* results, const Chunk& chunk) {
  for (int i = 0; i < chunk.count; ++i) {
    warp.registers[results[i]][lane] = chunk.values[i];
    if (checks_ != nullptr) checks_->registers.of(warp, results[i])[lane] = chunk.shadows[i];
  }
}

void Machine::execute(Warp& warp, const thread::Load& load) {
  const LaneMask lanes = accessing_lanes(warp, load.address, load.predicate);
  if (lanes == 0) return;
  begin_access(warp, AccessKind::Load);
  Chunk chunk(run_.dtype(load.results[0]), load.results.size());
  for_each_bit(lanes, [&](int lane) {
    if (load.address.space == Space::Shared) {
      read_shared(warp, lane, address_of(warp, lane, load.address), chunk);
    } else {
      const int64_t offset = tensor_offset(warp, lane, load.address, chunk.count, chunk.bytes());
      read_tensor(lane, load.address.tensor, offset, chunk.count, absent, chunk);
      if (checks_ != nullptr && run_.tensors[load.address.tensor].access() == Access::In) {
        gain_fields_of_indices(*checks_, warp, lane, load.address,
                               std::span(chunk.shadows).first(chunk.count));
      }
    }
    to_registers(warp, lane, load.results.data(), chunk);
  });
}

void Machine::execute(Warp& warp, const thread::Store& store) {
  const LaneMask lanes = accessing_lanes(warp, store.address, store.predicate);
  if (lanes == 0) return;
  begin_access(warp, AccessKind::Store);
  Chunk chunk(run_.dtype(store.sources[0]), store.sources.size());
  for_each_bit(lanes, [&](int lane) {
    from_registers(warp, lane, store.sources.data(), chunk);
    if (store.address.space == Space::Shared) {
      write_shared(warp, lane, warp.rank, address_of(warp, lane, store.address), chunk);
    } else {
      const int64_t offset = tensor_offset(warp, lane, store.address, chunk.count, chunk.bytes());
      write_tensor(lane, store.address.tensor, offset, chunk.count, chunk);
    }
  });
}

void Machine::execute(Warp& warp, const thread::Atomic& atomic) {
  const LaneMask lanes = accessing_lanes(warp, atomic.address, atomic.predicate);
  if (lanes == 0) return;
  begin_access(warp, AccessKind::Atomic);
  Chunk chunk(run_.dtype(atomic.source), 1);
  const int bytes = chunk.element_bytes;
  for_each_bit(lanes, [&](int lane) {
    from_registers(warp, lane, &atomic.source, chunk);
    const auto updated = [&](int64_t old) {
      return combine(atomic.function, chunk.dtype, old, chunk.values[0]);
    };
    int64_t at = address_of(warp, lane, atomic.address);
    if (atomic.address.space == Space::Shared) {
      std::byte* target = shared_bytes(warp, lane, warp.rank, at, bytes);
      store_value(target, bytes, updated(load_value(target, chunk.dtype, bytes)));
    } else {
      TensorMemory& tensor = run_.tensors[atomic.address.tensor];
      at = tensor_offset(warp, lane, atomic.address, 1, bytes);
      tensor.store(at, updated(tensor.load(at)));
    }
    if (checks_ != nullptr) checks_->memory.update(lane, atomic, at, chunk.shadows[0]);
  });
}

void Machine::execute(Warp& warp, const thread::LoadMatrix& load) {
  need_whole_warp(warp);
  const DType dtype = run_.dtype(load.results[0]);
  Chunk chunk(dtype, row_bytes / size_in_bytes(dtype));
  const int word = chunk.count / 4;
  expect(word == 2 || (word > 0 && !load.transposed), "ldmatrix transposes only 16-bit elements");
  const int rows = static_cast<int>(load.results.size()) / word * matrix_rows;
  need_defined(warp, load.address.base, all_lanes >> (warp_size - rows), "index");
  begin_access(warp, AccessKind::LoadMatrix);
  for (int row = 0; row < rows; ++row) {
    read_shared(warp, 0, address_of(warp, row, load.address), chunk);
    for (int column = 0; column < chunk.count; column += load.transposed ? 1 : word) {
      const MatrixSlot slot = matrix_slot(row, column, word, load.transposed);
      for (int i = 0; i < (load.transposed ? 1 : word); ++i) {
        const Reg reg = load.results[slot.reg + i];
        warp.registers[reg][slot.lane] = chunk.values[column + i];
        if (checks_ == nullptr) continue;
        checks_->registers.of(warp, reg)[slot.lane] = chunk.shadows[column + i];
      }
    }
  }
}

void Machine::execute(Warp& warp, const thread::StoreMatrix& store) {
  need_whole_warp(warp);
  const DType dtype = run_.dtype(store.sources[0]);
  Chunk chunk(dtype, row_bytes / size_in_bytes(dtype));
  const int word = chunk.count / 4;
  expect(word == 2 || (word > 0 && !store.transposed), "stmatrix transposes only 16-bit elements");
  const int rows = static_cast<int>(store.sources.size()) / word * matrix_rows;
  need_defined(warp, store.address.base, all_lanes >> (warp_size - rows), "index");
  begin_access(warp, AccessKind::Store);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < chunk.count; ++column) {
      const MatrixSlot slot = matrix_slot(row, column, word, store.transposed);
      const Reg reg = store.sources[slot.reg];
      chunk.values[column] = warp.registers[reg][slot.lane];
      if (checks_ != nullptr) chunk.shadows[column] = checks_->registers.of(warp, reg)[slot.lane];
    }
    write_shared(warp, row, warp.rank, address_of(warp, row, store.address), chunk);
  }
}

void Machine::execute(Warp& warp, const thread::CopyAsync& copy) {
  const Reg mask = copy.bytes_read == absent ? copy.predicate : copy.bytes_read;
  const LaneMask reading = accessing_lanes(warp, copy.source, mask);
  need_defined(warp, copy.target.base, warp.active, "index");
  begin_access(warp, AccessKind::CopyAsync);
  const TensorMemory& tensor = run_.tensors[copy.source.tensor];
  Chunk chunk(tensor.dtype(), copy.bytes / tensor.element_bytes());
  warp.direct_loads += copy.direct ? 1 : 0;
  for_each_bit(warp.active, [&](int lane) {
    const int64_t target = copy.direct ? address_of(warp, first_lane(warp.active), copy.target) +
                                             int64_t{4} * (warp.thread(lane) % wave_size)
                                       : address_of(warp, lane, copy.target);
    int count = has_lane(reading, lane) ? chunk.count : 0;
    if (copy.bytes_read != absent) {
      const int64_t bytes = warp.registers[copy.bytes_read][lane];
      expect(bytes >= 0 && bytes <= copy.bytes && bytes % chunk.element_bytes == 0,
             "a copy must read whole elements, and no more than it writes");
      count = static_cast<int>(bytes / chunk.element_bytes);
    }
    const int64_t offset =
        count > 0 ? tensor_offset(warp, lane, copy.source, count, copy.bytes) : 0;
    read_tensor(lane, copy.source.tensor, offset, count, run_.allocation_at(target), chunk);
    if (checks_ != nullptr && run_.tensors[copy.source.tensor].access() == Access::In) {
      gain_fields_of_indices(*checks_, warp, lane, copy.source,
                             std::span(chunk.shadows).first(chunk.count));
    }
    write_shared(warp, lane, warp.rank, target, chunk);
  });
}

}  // namespace pavo::sim
