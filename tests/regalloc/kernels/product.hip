// ROWS x COLUMNS accumulators of SIDE x SIDE, fed through LDS, with the next loads in flight.
using Halves = Vector<_Float16, 4>;
using Sums = Vector<float, SIDE * SIDE / 64>;

KERNEL(THREADS) product(const Halves* a, const Halves* b, Sums* c, int depth, int rows) {
  SHARED Halves staged[ROWS + COLUMNS][THREADS];
  Sums sums[ROWS][COLUMNS] = {};
  Halves next[ROWS + COLUMNS] = {};
  for (int k = 0; k < depth; ++k) {
    UNROLL for (int i = 0; i < ROWS + COLUMNS; ++i) {
      staged[i][thread()] = next[i];
      next[i] = (i < ROWS ? a : b)[(k * 16 + i) * THREADS + thread()];
    }
    barrier();
    UNROLL for (int i = 0; i < ROWS; ++i) {
      UNROLL for (int j = 0; j < COLUMNS; ++j) {
        const Halves x = staged[i][thread() ^ 1], y = staged[ROWS + j][thread() ^ 2];
#if SIDE == 32
        sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, sums[i][j], 0, 0, 0);
#else
        sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sums[i][j], 0, 0, 0);
#endif
      }
    }
    barrier();
  }
  UNROLL for (int i = 0; i < ROWS; ++i) {
    UNROLL for (int j = 0; j < COLUMNS; ++j) {
      if (thread() + i < rows) c[(i * COLUMNS + j) * THREADS + thread()] = sums[i][j];
    }
  }
}
