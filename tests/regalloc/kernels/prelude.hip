// Put before each kernel, after its knobs.
#define KERNEL(threads) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void
#define HELPER static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define UNROLL _Pragma("unroll")

template <typename Item, int count>
using Vector = Item __attribute__((ext_vector_type(count)));

HELPER int thread() { return __builtin_amdgcn_workitem_id_x(); }
HELPER int block() { return __builtin_amdgcn_workgroup_id_x(); }

HELPER void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

HELPER float from_lane(float value, int lane) {
  return __builtin_bit_cast(float,
                            __builtin_amdgcn_ds_bpermute(lane * 4, __builtin_bit_cast(int, value)));
}
