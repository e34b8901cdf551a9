// Two chained products with a running softmax between them, so accumulators pass through the ALU.
using Halves = Vector<_Float16, 4>;
using Sums = Vector<float, 4>;

KERNEL(THREADS) attend(const Halves* q, const Halves* k, const Halves* v, Sums* out, int length) {
  Halves queries[DEPTH];
  UNROLL for (int d = 0; d < DEPTH; ++d) queries[d] = q[d * THREADS + thread()];
  Sums sums[DEPTH] = {};
  float highest = -1e30f, total = 0;
  for (int start = 0; start < length; start += KEYS) {
    Sums scores[KEYS] = {};
    float next = highest;
    UNROLL for (int j = 0; j < KEYS; ++j) {
      UNROLL for (int d = 0; d < DEPTH; ++d) {
        const Halves key = k[((start + j) * DEPTH + d) * 64 + thread()];
        scores[j] = __builtin_amdgcn_mfma_f32_16x16x16f16(key, queries[d], scores[j], 0, 0, 0);
      }
      UNROLL for (int e = 0; e < 4; ++e) next = __builtin_fmaxf(next, scores[j][e]);
    }
    next = __builtin_fmaxf(next, from_lane(next, thread() ^ 16));
    const float decay = __builtin_amdgcn_exp2f(highest - next);
    highest = next;
    total *= decay;
    UNROLL for (int d = 0; d < DEPTH; ++d) sums[d] *= decay;
    UNROLL for (int j = 0; j < KEYS; ++j) {
      Halves weights;
      UNROLL for (int e = 0; e < 4; ++e) {
        weights[e] = __builtin_amdgcn_exp2f(scores[j][e] - next);
        total += weights[e];
      }
      UNROLL for (int d = 0; d < DEPTH; ++d) {
        const Halves value = v[((start + j) * DEPTH + d) * 64 + thread()];
        sums[d] = __builtin_amdgcn_mfma_f32_16x16x16f16(value, weights, sums[d], 0, 0, 0);
      }
    }
  }
  UNROLL for (int d = 0; d < DEPTH; ++d) out[d * THREADS + thread()] = sums[d] / total;
}
