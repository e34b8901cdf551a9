// mma.sync, MFMA and wgmma. Each warp of a warpgroup computes its own 16 rows.
#include "sim/arithmetic.h"
#include "sim/machine.h"
#include "target/descriptor.h"
#include "target/matrix.h"

namespace pavo::sim {
namespace {

constexpr int warpgroup_warps = 4;

/// Element (i, j) of the layout is at i * first_stride + j * second_stride.
auto tabulate(const Layout& layout, int lanes, int64_t first_stride, int64_t second_stride) {
  std::vector<std::array<uint16_t, wave_size>> fragment(layout.axes.empty() ? 0
                                                                            : layout.registers());
  for (size_t reg = 0; reg < fragment.size(); ++reg) {
    for (int lane = 0; lane < lanes; ++lane) {
      const Index at = layout.coordinates(int64_t{lane}, static_cast<int64_t>(reg));
      fragment[reg][lane] = static_cast<uint16_t>(at[0] * first_stride + at[1] * second_stride);
    }
  }
  return fragment;
}

/// Calls `visit` with each warp, each register's number, and the positions of its lanes' elements.
template <typename Fragment, typename Visit>
void for_each_register(std::span<Warp> party, const Fragment& fragment, const Visit& visit) {
  for (size_t half = 0; half < party.size(); ++half) {
    for (size_t i = 0; i < fragment.size(); ++i)
      visit(party[half], i, &fragment[i][half * warp_size]);
  }
}

void add_product(const Product& shape, const float* left, const float* right, float* sums) {
  for (int row = 0; row < Product::rows; ++row, left += shape.depth) {
    const float* column = right;
    // Four sums at once, so that each addition need not wait for the one before.
    for (int first = 0; first < shape.columns; first += 4, sums += 4, column += 4 * shape.depth) {
      float a = 0;
      float b = 0;
      float c = 0;
      float d = 0;
      for (int k = 0; k < shape.depth; ++k) {
        a += left[k] * column[k];
        b += left[k] * column[k + shape.depth];
        c += left[k] * column[k + 2 * shape.depth];
        d += left[k] * column[k + 3 * shape.depth];
      }
      sums[0] += a;
      sums[1] += b;
      sums[2] += c;
      sums[3] += d;
    }
  }
}

}  // namespace

/// Also sizes `product_` and `matrices_` for the instruction.
const Machine::Fragments& Machine::fragments(int index, int width) {
  const MatrixInstruction& instruction = matrix_instructions().at(index);
  expect(width % instruction.n == 0 && width <= instruction.max_n, "no product has this width");
  product_.depth = static_cast<int>(instruction.k);
  product_.columns = width;
  for (const int matrix : {Product::left, Product::right, Product::sums}) {
    const size_t size = std::max(product_.size(matrix), matrices_[matrix].size());
    matrices_[matrix].resize(size);
    product_.shadows[matrix].resize(size);
  }
  Fragments& found = fragments_[{index, width}];
  if (found.accumulator.empty()) {
    const int lanes = instruction.family == MatrixInstruction::Family::Wave ? wave_size : warp_size;
    found = {tabulate(instruction.left, lanes, instruction.k, 1),
             tabulate(instruction.right, lanes, 1, instruction.k),
             tabulate(instruction.accumulator(width), lanes, width, 1),
             std::vector<uint8_t>(product_.size(Product::sums))};
    for (const auto& positions : found.accumulator) {
      for (int lane = 0; lane < lanes; ++lane) found.holders[positions[lane]] = lane;
    }
  }
  product_.holders = found.holders;
  return found;
}

void Machine::gather(Party party, const Regs& registers, const Fragment& fragment, int matrix) {
  expect(registers.size() == fragment.size(), "a product's operand has too few or many registers");
  float* values = matrices_[matrix].data();
  Shadow* shadows = product_.shadows[matrix].data();
  for_each_register(party, fragment, [&](const Warp& warp, size_t i, const uint16_t* positions) {
    if (run_.options.values) {
      const DType dtype = run_.dtype(registers[i]);
      const int64_t* bits = warp.registers[registers[i]].data();
      for (int lane = 0; lane < warp_size; ++lane) {
        values[positions[lane]] = real_of(dtype, bits[lane]);
      }
    }
    if (checks_ == nullptr) return;
    const Shadow* held = checks_->registers.of(warp, registers[i]).data();
    for (int lane = 0; lane < warp_size; ++lane) shadows[positions[lane]] = held[lane];
  });
}

void Machine::gather(const Warp& warp, Reg descriptor, bool transposed, DType dtype, int matrix) {
  need_defined(warp, descriptor, all_lanes, "index");
  const Lanes& bits = warp.registers[descriptor];
  expect(bits.front() == bits.back(), "a warp's lanes must agree on a descriptor");
  const MatrixDescriptor layout = MatrixDescriptor::decode(bits[0]);
  expect(layout.swizzle != 0, "wgmma needs a swizzled tile");
  const bool is_left = matrix == Product::left;
  const int lines = is_left ? Product::rows : product_.columns;
  const int first_line = is_left ? warp.index % warpgroup_warps * Product::rows : 0;
  const int depth = product_.depth;
  Chunk chunk(dtype, 16 / size_in_bytes(dtype));
  const int stride = transposed ? depth : 1;
  for (int line = 0; line < lines; line += transposed ? chunk.count : 1) {
    for (int k = 0; k < depth; k += transposed ? 1 : chunk.count) {
      const int64_t address = layout.address(first_line + line, k, chunk.element_bytes, transposed);
      read_shared(warp, 0, address - shared_base, chunk);
      float* values = &matrices_[matrix][line * depth + k];
      Shadow* shadows = &product_.shadows[matrix][line * depth + k];
      for (int i = 0; i < chunk.count; ++i) {
        if (run_.options.values) values[i * stride] = real_of(dtype, chunk.values[i]);
        if (checks_ != nullptr) shadows[i * stride] = chunk.shadows[i];
      }
    }
  }
}

void Machine::multiply(Party party, const Regs& accumulator, const Regs& results,
                       const Fragment& fragment) {
  float* sums = matrices_[Product::sums].data();
  Shadow* shadows = product_.shadows[Product::sums].data();
  if (accumulator.empty()) {
    std::fill_n(sums, product_.size(Product::sums), 0.0F);
    std::fill_n(shadows, product_.size(Product::sums), Shadows::zero);
  } else {
    gather(party, accumulator, fragment, Product::sums);
  }
  if (run_.options.values) {
    add_product(product_, matrices_[Product::left].data(), matrices_[Product::right].data(), sums);
  }
  if (checks_ != nullptr) checks_->products.multiply(party[0], product_);
  for_each_register(party, fragment, [&](Warp& warp, size_t i, const uint16_t* positions) {
    if (run_.options.values) {
      int64_t* bits = warp.registers[results[i]].data();
      for (int lane = 0; lane < warp_size; ++lane) {
        bits[lane] = std::bit_cast<uint32_t>(sums[positions[lane]]);
      }
    }
    if (checks_ == nullptr) return;
    Shadow* held = checks_->registers.of(warp, results[i]).data();
    for (int lane = 0; lane < warp_size; ++lane) held[lane] = shadows[positions[lane]];
  });
}

void Machine::execute(Warp& warp, const thread::Mma& mma) {
  need_whole_warp(warp);
  const MatrixInstruction& instruction = matrix_instructions().at(mma.instruction);
  const auto run = [&](Party party) {
    const Fragments& layouts = fragments(mma.instruction, instruction.n);
    gather(party, mma.left, layouts.left, Product::left);
    gather(party, mma.right, layouts.right, Product::right);
    multiply(party, mma.accumulator, mma.results, layouts.accumulator);
  };
  instruction.threads == wave_size ? as_wave(warp, run) : run({&warp, 1});
}

void Machine::execute(Warp& warp, const thread::Wgmma& wgmma) {
  need_whole_warp(warp);
  const MatrixInstruction& instruction = matrix_instructions().at(wgmma.instruction);
  expect(instruction.transposes || (!wgmma.left_transposed && !wgmma.right_transposed),
         "this wgmma cannot transpose");
  const Fragments& layouts =
      fragments(wgmma.instruction, 2 * static_cast<int>(wgmma.results.size()));
  begin_access(warp, AccessKind::Wgmma);
  if (wgmma.left_descriptor == absent) {
    gather({&warp, 1}, wgmma.left, layouts.left, Product::left);
  } else {
    gather(warp, wgmma.left_descriptor, wgmma.left_transposed, instruction.factor, Product::left);
  }
  gather(warp, wgmma.right_descriptor, wgmma.right_transposed, instruction.factor, Product::right);
  multiply({&warp, 1}, wgmma.accumulator, wgmma.results, layouts.accumulator);
}

}  // namespace pavo::sim
