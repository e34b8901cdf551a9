// COUNT values of WIDTH floats, carried through nested divergent branches and loops with two exits.
using Item = Vector<float, WIDTH>;

KERNEL(256) diverge(const Item* in, const int* links, Item* out, int rounds) {
  Item kept[COUNT];
  UNROLL for (int i = 0; i < COUNT; ++i) kept[i] = in[i * 256 + thread()];
  int link = links[thread()];
  for (int round = 0; round < rounds; ++round) {
    if (link & 1) {
      UNROLL for (int i = 0; i < COUNT; i += 2) kept[i] *= in[link + i];
      if (link & 2) out[link] = kept[0] / kept[COUNT - 1];
    } else {
      Item last;
      do {
        last = in[link] * kept[0];
        if (last[0] > 3) break;
        link = links[link];
        UNROLL for (int i = 1; i < COUNT; i += 3) kept[i] += last;
      } while (link > round);
      kept[COUNT / 2] = last;
    }
    link = links[link + round];
  }
  UNROLL for (int i = 0; i < COUNT; ++i) {
    if (link > i) out[i * 256 + thread()] = kept[i];
  }
}
