// What reaches across lanes, under a divergent branch: a waterfall loop over buffer descriptors, a
// whole-wave region, a write to one lane, and inline assembly with tied and early operands.
using Descriptor = Vector<int, 4>;
__attribute__((device)) int buffer_load(Descriptor, int, int,
                                        int) __asm("llvm.amdgcn.raw.buffer.load.i32");
__attribute__((device)) int fill_idle(int, int) __asm("llvm.amdgcn.set.inactive.i32");
__attribute__((device)) int whole_wave(int) __asm("llvm.amdgcn.strict.wwm.i32");
__attribute__((device)) int write_lane(int, int, int) __asm("llvm.amdgcn.writelane.i32");

KERNEL(64) lanes(const Descriptor* buffers, int* data, int lane) {
  int kept[COUNT];
  UNROLL for (int i = 0; i < COUNT; ++i) kept[i] = data[i * 64 + thread()];
  if (kept[0] > 0) {
    UNROLL for (int i = 0; i < COUNT; i += 4) {
      kept[i] += buffer_load(buffers[kept[i]], kept[COUNT - 1], 0, 0);
    }
    int sum = fill_idle(kept[0], 0);
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x111, 15, 15, false);
    kept[0] = write_lane(7, lane, whole_wave(sum));
  }
  int early;
  asm("v_add_u32 %0, %2, %2\n\tv_add_u32 %1, %1, %2" : "=&v"(early), "+v"(kept[0]) : "v"(thread()));
  UNROLL for (int i = 0; i < COUNT; ++i) data[i * 64 + thread()] = kept[i] * early;
}
