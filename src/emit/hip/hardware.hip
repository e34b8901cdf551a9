// Memory, shuffles and barriers on gfx942.
template <class T, int n>
using Vector = T __attribute__((ext_vector_type(n)));
template <class T, int n>
struct Words {
  T at[n];
};
template <int bytes>
struct Raw {
  typedef Vector<unsigned, bytes / 4> __attribute__((may_alias)) Type;
};
template <>
struct Raw<4> {
  typedef unsigned __attribute__((may_alias)) Type;
};
template <>
struct Raw<2> {
  typedef unsigned short __attribute__((may_alias)) Type;
};
template <>
struct Raw<1> {
  typedef unsigned char Type;
};
#define RAW typename Raw<sizeof(W)>::Type
template <class W>
DEVICE W load(const char* from) {
  return AS(W, *(const RAW*)from);
}
template <class W>
DEVICE void store(char* to, W words) {
  *(RAW*)to = AS(RAW, words);
}

// Beyond its range a buffer reads 0 and drops writes, and `masked` is beyond every buffer.
using Buffer = __amdgpu_buffer_rsrc_t;
constexpr int masked = -__INT_MAX__ - 1;
DEVICE Buffer buffer_of(char* tensor, int bytes) {
  return __builtin_amdgcn_make_buffer_rsrc(tensor, 0, bytes, 0x20000);
}
#define BY_SIZE(action)                     \
  if constexpr (sizeof(W) == 1) action(8);  \
  if constexpr (sizeof(W) == 2) action(16); \
  if constexpr (sizeof(W) == 4) action(32); \
  if constexpr (sizeof(W) == 8) action(64); \
  if constexpr (sizeof(W) == 16) action(128);
#define LOAD(bits) return AS(W, __builtin_amdgcn_raw_buffer_load_b##bits(buffer, offset, 0, 0))
#define STORE(bits) __builtin_amdgcn_raw_buffer_store_b##bits(AS(RAW, words), buffer, offset, 0, 0)
template <class W>
DEVICE W load(Buffer buffer, int offset) {
  BY_SIZE(LOAD)
}
template <class W>
DEVICE void store(Buffer buffer, int offset, W words) {
  BY_SIZE(STORE)
}

// Reads `bytes` bytes, and writes zeros after them.
template <class W>
DEVICE void copy(char* to, const char* from, int bytes) {
  store(to, bytes == sizeof(W) ? load<W>(from) : W{});

#pragma nounroll
  for (int i = 0; i < bytes % (int)sizeof(W); ++i) to[i] = from[i];
}

// LLVM would make every read of shared memory wait for all direct loads, so they are hidden from it
// in assembly. That sets m0 too: LLVM 19 may do so with a vector instruction, which the chip does
// not allow. The s_nop covers the wait states after a write to m0 or to the descriptor.
#pragma clang diagnostic ignored "-Winline-asm"
DEVICE void load_direct(char* to, Buffer buffer, int offset) {
  const int start =
      __builtin_amdgcn_readfirstlane((long)(__attribute__((address_space(3))) char*)to);
  asm volatile("s_mov_b32 m0, %2\n\ts_nop 3\n\tbuffer_load_dword %0, %1, 0 offen lds" ::"v"(offset),
               "s"(buffer), "s"(start)
               : "memory", "m0");
}
template <int newer>
DEVICE void wait_for_loads() {
  asm volatile("s_waitcnt vmcnt(%0)" ::"n"(newer) : "memory");
}

DEVICE int thread_index() { return __builtin_amdgcn_workitem_id_x(); }
template <class T>
DEVICE T shuffle(T x, int mask) {
  if constexpr (sizeof(T) == 8)
    return (T)shuffle((int)(x >> 32), mask) << 32 | shuffle((unsigned)x, mask);
  else if constexpr (sizeof(T) == 1)
    return shuffle((int)x, mask);
  else
    return AS(T, __builtin_amdgcn_ds_bpermute(4 * (thread_index() % 64 ^ mask), AS(int, x)));
}
DEVICE void sync_block() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// The fences are as wide as a block's, so that a later direct load cannot overtake an access to
// LDS.
DEVICE void sync_wave() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A barrier in software is a word with its phase in bit 31, and below that the arrivals so far.
// Returns the phase that was arrived at.
DEVICE unsigned arrive(char* barrier, unsigned count) {
  const unsigned before =
      __scoped_atomic_fetch_add((unsigned*)barrier, 1, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_WRKGRP);
  if ((before & 0x7fffffff) == count - 1)
    __scoped_atomic_fetch_add((unsigned*)barrier, 0x80000000 - count, __ATOMIC_RELEASE,
                              __MEMORY_SCOPE_WRKGRP);
  return before >> 31;
}
DEVICE unsigned phase_of(char* barrier) {
  return __scoped_atomic_load_n((unsigned*)barrier, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP) >> 31;
}
DEVICE void wait(char* barrier, unsigned parity) {
  while (phase_of(barrier) == (parity & 1)) __builtin_amdgcn_s_sleep(1);
}
DEVICE void sync_waves(char* barrier, unsigned waves) {
  sync_wave();
  if (thread_index() % 64 == 0) wait(barrier, arrive(barrier, waves));
  sync_wave();
}
