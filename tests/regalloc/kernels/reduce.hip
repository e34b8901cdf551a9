// Normalises a row of COUNT items a lane, of type ITEM, with masked loads and a sum across the
// wave.
KERNEL(256) reduce(const ITEM* in, ITEM* out, int length) {
  ITEM items[COUNT];
  float total = 0;
  UNROLL for (int i = 0; i < COUNT; ++i) {
    const int column = i * 256 + thread();
    items[i] = column < length ? in[block() * length + column] : 0;
  }
  UNROLL for (int i = 0; i < COUNT; ++i) total += items[i] * items[i];
  UNROLL for (int step = 1; step < 64; step *= 2) total += from_lane(total, thread() ^ step);
  UNROLL for (int i = 0; i < COUNT; ++i) {
    const int column = i * 256 + thread();
    if (column < length) out[block() * length + column] = items[i] / total;
  }
}
