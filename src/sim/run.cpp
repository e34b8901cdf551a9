#include "sim/run.h"

#include <algorithm>

#include "base/text.h"
#include "ir/float_scalars.h"
#include "ir/tile_queries.h"
#include "target/descriptor.h"

namespace pavo::sim {
namespace {

using thread::Allocation;
constexpr int mbarrier_bytes = 8;

int grain_bits(const thread::Program& program) {
  uint64_t edges = 1024;
  for (const Allocation& allocation : program.allocations)
    edges |= allocation.offset | allocation.bytes;
  return std::countr_zero(edges);
}

std::vector<RoleCopy> role_copies_by_warp(const tile::Kernel& kernel, int warps, int lanes) {
  std::vector<RoleCopy> copies(warps, RoleCopy{.warps = warps});
  if (kernel.grid == absent) return copies;
  int first = 0;
  for (const OpId id : tile::roles(kernel)) {
    const tile::Role& role = *kernel.op(id).as<tile::Role>();
    const int each = tile::team_of(kernel, id, lanes).threads / warp_size;
    expect(first + role.copies * each <= warps, "the roles need more warps than the launch");
    for (int copy = 0; copy < role.copies; ++copy) {
      const std::string name = role.copies > 1 ? text("{}[{}]", role.name, copy) : role.name;
      std::fill_n(copies.begin() + first, each, RoleCopy{id, copy, first, each, name});
      first += each;
    }
  }
  return copies;
}

}  // namespace

Run::Run(const tile::Kernel& kernel, const thread::Program& program, const Arguments& arguments,
         const Options& options)
    : kernel(kernel),
      program(program),
      arguments(arguments),
      options(options),
      code(flatten(program.body, options.check)),
      scope(kernel.contract, arguments),
      role_copies_(role_copies_by_warp(kernel, warps_per_block(), program.lanes)),
      grain_bits_(grain_bits(program)),
      owners_(program.launch.shared_bytes >> grain_bits_, absent) {
  expect(program.launch.threads % warp_size == 0, "a block must be whole warps");
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    tensors.emplace_back(kernel.contract.tensors[i], arguments.tensors[i]);
  }
  for (size_t i = 0; i < program.allocations.size(); ++i) {
    const Allocation& allocation = program.allocations[i];
    expect(allocation.offset + allocation.bytes <= program.launch.shared_bytes,
           "an allocation lies outside the block's shared memory");
    std::fill_n(owners_.begin() + (allocation.offset >> grain_bits_),
                allocation.bytes >> grain_bits_, static_cast<int16_t>(i));
    if (allocation.kind != Allocation::Kind::Barriers) continue;
    for (int64_t at = 0; at < allocation.bytes; at += mbarrier_bytes) {
      mbarrier_addresses_.push_back(allocation.offset + at);
    }
  }
}

int Run::mbarrier_at(int rank, int64_t address) const {
  const auto found = std::find(mbarrier_addresses_.begin(), mbarrier_addresses_.end(), address);
  if (found == mbarrier_addresses_.end()) return absent;
  return rank * mbarriers_per_block() + static_cast<int>(found - mbarrier_addresses_.begin());
}

void Run::forecast(int64_t start, int64_t done, double all) const {
  constexpr int64_t sample_steps = int64_t{1} << 23;
  constexpr double most_steps = 1e11;
  if (options.step_limit > 0 || steps - start < sample_steps) return;
  const double expected = static_cast<double>(steps - start) / static_cast<double>(done) * all;
  if (expected <= most_steps) return;
  throw Fault{{FindingKind::Usage, kernel.span,
               text("this launch is too large to simulate: it needs about {:.1g} steps, and the "
                    "limit is {:.1g}",
                    expected, most_steps),
               "use a smaller shape, or a GPU"}};
}

Span Run::span(OpId op) const {
  if (op == absent) op = kernel.grid;
  return op == absent ? kernel.span : kernel.op(op).span;
}

std::string Run::allocation_name(int index) const {
  const Allocation& allocation = program.allocations[index];
  if (allocation.buffer == absent) return allocation.name;
  const tile::Buffer& buffer = kernel.buffers[allocation.buffer];
  return buffer.pipe == absent ? buffer.name : text("{}, stage {}", buffer.name, allocation.stage);
}

Index Run::buffer_index(int64_t address) const {
  const Allocation& allocation = program.allocations[allocation_at(address)];
  if (allocation.buffer == absent) return {};
  const tile::Buffer& buffer = kernel.buffers[allocation.buffer];
  const int bytes = size_in_bytes(buffer.dtype);
  int64_t rest = (swizzled(address, buffer.swizzle) - allocation.offset) / bytes;
  Index index(buffer.shape.size());
  size_t axis = index.size();
  if (buffer.swizzle != 0 && axis >= 2) {
    axis -= 2;
    const int64_t width = buffer.swizzle / bytes;
    const int64_t panels = ceil_div(buffer.shape.back(), width);
    int64_t matrices = 1;
    for (size_t outer = 0; outer < axis; ++outer) matrices *= buffer.shape[outer];
    const int64_t panel = std::max<int64_t>(1, allocation.bytes / bytes / matrices / panels);
    index[axis] = rest % panel / width;
    index[axis + 1] = rest / panel % panels * width + rest % width;
    rest /= panel * panels;
  }
  while (axis-- > 0) {
    index[axis] = rest % buffer.shape[axis];
    rest /= buffer.shape[axis];
  }
  return index;
}

std::string Run::shared_element_name(int64_t address) const {
  const Allocation& allocation = program.allocations[allocation_at(address)];
  if (allocation.buffer == absent) {
    return text("byte {} of the compiler's {}", address - allocation.offset, allocation.name);
  }
  const tile::Buffer& buffer = kernel.buffers[allocation.buffer];
  const std::string element = text("{}[{}]", buffer.name, join(buffer_index(address)));
  return buffer.pipe == absent ? element : text("{} (stage {})", element, allocation.stage);
}

std::string Run::mbarrier_name(int mbarrier) const {
  const int64_t address = mbarrier_addresses_[mbarrier % mbarriers_per_block()];
  const Allocation& allocation = program.allocations[allocation_at(address)];
  const std::string name =
      text("mbarrier {} of {}", (address - allocation.offset) / mbarrier_bytes, allocation.name);
  if (program.launch.cluster == 1) return name;
  return text("{} in block {} of the cluster", name, mbarrier / mbarriers_per_block());
}

Place Run::place(const Warp& warp, int lane) const {
  const int shown = lane == absent ? first_lane(warp.active) : lane;
  Place place{warp.origin, warp.rank, warp.thread(shown), warp.item};
  for (const Warp::Frame& frame : warp.frames) {
    const auto* loop = frame.instruction->as<thread::Loop>();
    if (loop == nullptr || op_as<tile::For>(frame.instruction->origin) == nullptr) continue;
    const Lanes& counter = warp.registers[loop->counter];
    bool known = true;
    if (lane == absent) {
      for_each_bit(warp.active, [&](int other) { known &= counter[other] == counter[shown]; });
    }
    if (known) place.loops.emplace_back(frame.instruction->origin, counter[shown]);
  }
  return place;
}

NamedIntegers Run::iteration(const Place& place) const {
  NamedIntegers variables;
  for (const auto& [loop, value] : place.loops) {
    const std::string& name = kernel.value(kernel.op(loop).regions[0].arguments[0]).name;
    variables.emplace_back(name.empty() ? "_" : name, value);
  }
  return variables;
}

bool Run::is_at_survey(const Warp& warp) const {
  const Finding& finding = survey->finding;
  if (warp.origin == absent || warp.item != finding.witness->item) return false;
  const tile::Op& op = kernel.op(warp.origin);
  if (op.span.line != finding.span.line || op.span.column != finding.span.column) return false;
  // Threads that work element by element cover a tile over several trips.
  return op.per_thread || iteration(place(warp, absent)) == finding.witness->iteration;
}

std::string Run::describe(const Place& place) const {
  std::string words = text("thread {}", place.thread);
  const std::string& role = role_copy(place.thread / warp_size).name;
  if (!role.empty()) words += " of " + role;
  if (!place.item.empty()) {
    words += text(" in item ({})", join(place.item));
  } else if (program.launch.cluster > 1) {
    words += text(" in block {} of the cluster", place.rank);
  }
  for (const auto& [name, value] : iteration(place)) words += text(", {}={}", name, value);
  return words;
}

Witness Run::witness(const Place& place) const {
  const Contract& contract = kernel.contract;
  Witness witness{.item = place.item, .iteration = iteration(place), .replayed = true};
  for (size_t i = 0; i < contract.dims.size(); ++i) {
    witness.shape.emplace_back(contract.dims[i].name(), arguments.dims[i]);
  }
  for (size_t i = 0; i < contract.scalars.size(); ++i) {
    const ScalarParameter& scalar = contract.scalars[i];
    if (has_variable(contract, scalar))
      witness.scalars.emplace_back(scalar.name, scope(scalar.variable()));
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorMemory& tensor = tensors[i];
    if (tensor.has_data() || is_float(tensor.dtype()) || tensor.access() == Access::Out) continue;
    if (contract.tensors[i].is_computed) continue;
    witness.inputs.push_back(arguments.tensors[i].contents);
    witness.inputs.back().tensor = tensor.name();
  }
  if (program.launch.persistent && clusters > 0) witness.blocks = clusters * program.launch.cluster;
  if (place.thread != absent) {
    witness.thread = place.thread;
    witness.role = role_copy(place.thread / warp_size).name;
  }
  return witness;
}

void Run::fail(const Place& place, Problem problem) const {
  Finding finding{.kind = problem.kind,
                  .span = span(place.op),
                  .message = std::move(problem.message),
                  .hint = std::move(problem.hint),
                  .trail = std::move(problem.trail),
                  .witness = witness(place)};
  finding.witness->element = std::move(problem.element);
  throw Fault{std::move(finding)};
}

}  // namespace pavo::sim
