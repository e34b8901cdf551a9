// gfx942's builtins on the CPU, so that the HIP which Pavo emits can be compiled and run there.
//
// It shares nothing with Pavo's tables or simulator. The MFMA lane maps are the formulas of AMD's
// Matrix Instruction Calculator, and the 8-bit floats are found by search. Each thread is a fibre,
// and a direct load spoils its target at once but lands only when a wait demands it.
#pragma once

#include <ucontext.h>

namespace host {

constexpr int wave_size = 64;
constexpr int most_threads = 1024;

struct Buffer {
  char* data;
  unsigned bytes;

  char* at(unsigned offset, unsigned size) const {
    return offset < bytes && size <= bytes - offset ? data + offset : nullptr;
  }
};

struct Gate {
  int arrived;
  unsigned phase;
};

struct Thread {
  ucontext_t context;
  bool finished;
  struct {
    char* target;
    unsigned value;
  } loads[256];
  unsigned issued;
  unsigned landed;
  /// What it has sent to each lane of its wave, and how much it has received from each.
  struct {
    int values[2];
    unsigned count;
  } sent[wave_size];
  unsigned received[wave_size];
  float a[8];
  float b[8];
  char stack[1 << 17];
};

inline Thread threads[most_threads];
inline Gate block_gate;
inline Gate wave_gates[most_threads / wave_size];
inline ucontext_t scheduler;
inline int current, block_size;
inline unsigned block, blocks;

inline void yield() { swapcontext(&threads[current].context, &scheduler); }

inline void meet(Gate& gate, int count) {
  const unsigned phase = gate.phase;
  if (++gate.arrived == count) gate = {0, phase + 1};
  while (gate.phase == phase) yield();
}

inline void meet_wave() {
  const int rest = block_size - current / wave_size * wave_size;
  meet(wave_gates[current / wave_size], rest < wave_size ? rest : wave_size);
}

/// Pavo's shuffles are exchanges, so only the two lanes need to meet.
inline int permute(int address, int value) {
  const int lane = current % wave_size;
  const int other = address / 4 % wave_size;
  Thread& self = threads[current];
  self.sent[other].values[self.sent[other].count++ % 2] = value;
  const auto& incoming = threads[current - lane + other].sent[lane];
  while (incoming.count == self.received[other]) yield();
  return incoming.values[self.received[other]++ % 2];
}

template <typename Word>
Word load(Buffer buffer, unsigned offset) {
  Word word{};
  if (const char* at = buffer.at(offset, sizeof word)) __builtin_memcpy(&word, at, sizeof word);
  return word;
}

template <typename Word>
void store(Word word, Buffer buffer, unsigned offset, int, int) {
  if (char* at = buffer.at(offset, sizeof word)) __builtin_memcpy(at, &word, sizeof word);
}

inline void wait_for_loads(unsigned newer) {
  for (Thread& self = threads[current]; self.issued - self.landed > newer; ++self.landed) {
    const auto& load = self.loads[self.landed % 256];
    __builtin_memcpy(load.target, &load.value, 4);
  }
}

inline void load_direct(char* first, Buffer buffer, unsigned offset) {
  Thread& self = threads[current];
  wait_for_loads(255);
  char* target = first + 4L * (current % wave_size);
  self.loads[self.issued++ % 256] = {target, load<unsigned>(buffer, offset)};
  __builtin_memset(target, 0xFF, 4);
}

template <int mantissa>
float from_fnuz(unsigned bits) {
  constexpr int bias = 1 << (6 - mantissa);
  if ((bits & 0xFF) == 0x80) return __builtin_nanf("");
  const int exponent = static_cast<int>(bits & 0x7F) >> mantissa;
  const auto fraction = static_cast<float>(bits % (1 << mantissa)) / (1 << mantissa);
  const float size = exponent == 0 ? __builtin_ldexpf(fraction, 1 - bias)
                                   : __builtin_ldexpf(1 + fraction, exponent - bias);
  return (bits & 0x80) != 0 ? -size : size;
}

/// Beyond the largest value, the instruction gives NaN.
template <int mantissa>
unsigned to_fnuz(float x) {
  const double size = __builtin_fabsf(x);
  if (!(size <= from_fnuz<mantissa>(0x7F))) return 0x80;
  const auto error = [&](unsigned bits) {
    return __builtin_fabs(from_fnuz<mantissa>(bits) - size);
  };
  unsigned best = 0;
  for (unsigned bits = 1; bits < 0x80; ++bits) {
    if (error(bits) < error(best) || (error(bits) == error(best) && bits % 2 == 0)) best = bits;
  }
  return best != 0 && x < 0 ? best | 0x80 : best;
}

inline float from_bf16(unsigned bits) { return __builtin_bit_cast(float, bits << 16); }
inline float from_f16(unsigned bits) { return __builtin_bit_cast(_Float16, (unsigned short)bits); }

/// A[i][k] is in lane 16 (k / run) + i, B[k][j] in lane 16 (k / run) + j, and D[i][j] in register
/// i % 4 of lane 16 (i / 4) + j.
template <int run, float (*decode)(unsigned), typename Factor, typename Sums>
Sums mfma(Factor a, Factor b, Sums sums, int, int, int) {
  const int lane = current % wave_size;
  const Thread* wave = &threads[current - lane];
  for (int k = 0; k < run; ++k) {
    threads[current].a[k] = decode(__builtin_bit_cast(unsigned long, a) >> (64 / run * k));
    threads[current].b[k] = decode(__builtin_bit_cast(unsigned long, b) >> (64 / run * k));
  }
  meet(wave_gates[current / wave_size], wave_size);
  for (int reg = 0; reg < 4; ++reg) {
    const int i = 4 * (lane / 16) + reg;
    const int j = lane % 16;
    for (int k = 0; k < 4 * run; ++k)
      sums[reg] += wave[16 * (k / run) + i].a[k % run] * wave[16 * (k / run) + j].b[k % run];
  }
  meet(wave_gates[current / wave_size], wave_size);
  return sums;
}

template <typename Body>
void run_block(const Body& body) {
  static const Body* running;
  running = &body;
  const auto start = [] {
    (*running)();
    threads[current].finished = true;
  };
  for (int i = 0; i < block_size; ++i) {
    Thread& thread = threads[i];
    thread.finished = false;
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.context.uc_link = &scheduler;
    makecontext(&thread.context, +start, 0);
  }
  for (bool busy = true; busy;) {
    busy = false;
    for (current = 0; current < block_size; ++current) {
      if (!threads[current].finished) swapcontext(&scheduler, &threads[current].context);
      busy |= !threads[current].finished;
    }
  }
}

template <typename... Parameters>
void launch(void (*kernel)(Parameters...), unsigned grid, int size, void** arguments) {
  blocks = grid;
  block_size = size;
  for (block = 0; block < blocks; ++block) {
    run_block([&] {
      void** next = arguments;
      // Braces evaluate from left to right.
      struct Call {
        Call(void (*function)(Parameters...), Parameters... values) { function(values...); }
      };
      Call{kernel, *static_cast<Parameters*>(*next++)...};
    });
  }
}

template <int count>
using Words = unsigned __attribute__((ext_vector_type(count)));

}  // namespace host

#define amdgpu_flat_work_group_size(least, most) used
#define __amdgpu_buffer_rsrc_t host::Buffer
#define __builtin_amdgcn_make_buffer_rsrc(data, stride, bytes, flags) \
  host::Buffer { data, (unsigned)(bytes) }
#define __builtin_amdgcn_raw_buffer_load_b8(buffer, at, ...) host::load<unsigned char>(buffer, at)
#define __builtin_amdgcn_raw_buffer_load_b16(buffer, at, ...) host::load<unsigned short>(buffer, at)
#define __builtin_amdgcn_raw_buffer_load_b32(buffer, at, ...) host::load<unsigned>(buffer, at)
#define __builtin_amdgcn_raw_buffer_load_b64(buffer, at, ...) host::load<host::Words<2>>(buffer, at)
#define __builtin_amdgcn_raw_buffer_load_b128(buffer, at, ...) \
  host::load<host::Words<4>>(buffer, at)
#define __builtin_amdgcn_raw_buffer_store_b8 host::store
#define __builtin_amdgcn_raw_buffer_store_b16 host::store
#define __builtin_amdgcn_raw_buffer_store_b32 host::store
#define __builtin_amdgcn_raw_buffer_store_b64 host::store
#define __builtin_amdgcn_raw_buffer_store_b128 host::store
#define __builtin_amdgcn_workitem_id_x() host::current
#define __builtin_amdgcn_workgroup_id_x() host::block
#define __builtin_amdgcn_grid_size_x() (host::blocks * host::block_size)
#define __builtin_amdgcn_readfirstlane(x) (x)
#define __builtin_amdgcn_ds_bpermute host::permute
#define __builtin_amdgcn_s_barrier() host::meet(host::block_gate, host::block_size)
#define __builtin_amdgcn_wave_barrier host::meet_wave
#define __builtin_amdgcn_s_sleep(time) host::yield()
#define __builtin_amdgcn_fence(...) asm volatile("" ::: "memory")
#define __builtin_amdgcn_s_setprio(...)
#define __builtin_amdgcn_sched_barrier(...)
#define __builtin_amdgcn_sched_group_barrier(...)
#define __builtin_amdgcn_exp2f __builtin_exp2f
#define __builtin_amdgcn_rsqf(x) (1 / __builtin_sqrtf(x))
#define __builtin_amdgcn_cvt_f32_fp8(x, byte) host::from_fnuz<3>(x)
#define __builtin_amdgcn_cvt_f32_bf8(x, byte) host::from_fnuz<2>(x)
#define __builtin_amdgcn_cvt_pk_fp8_f32(a, b, ...) (host::to_fnuz<3>(a) | host::to_fnuz<3>(b) << 8)
#define __builtin_amdgcn_cvt_pk_bf8_f32(a, b, ...) (host::to_fnuz<2>(a) | host::to_fnuz<2>(b) << 8)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k host::mfma<4, host::from_bf16>
#define __builtin_amdgcn_mfma_f32_16x16x16f16 host::mfma<4, host::from_f16>
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8 host::mfma<8, host::from_fnuz<3>>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8 host::mfma<8, host::from_fnuz<2>>
