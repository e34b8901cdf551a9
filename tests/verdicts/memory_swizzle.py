"""Writer and reader agree on a swizzle of 16-byte chunks."""

# verdict: proved
import pavo as pv

M = pv.dims("M")


@pv.kernel(warps=4)
def copy(x: pv.In[pv.f32, M, 32, 32], y: pv.Out[pv.f32, M, 32, 32]):
    pv.tag(x, lambda b, i, j: pv.Tag(b=b, i=i, j=j))
    pv.ensures(y, lambda b, j, i: pv.Tag(b=b, i=i, j=j))
    stage = pv.shared(pv.f32, (1024,))
    for b in pv.grid(M):
        i, j = pv.arange(32)[:, None], pv.arange(32)[None, :]
        pv.store(stage[i * 32 + (j // 4 ^ i % 8) * 4 + j % 4], pv.load(x[b]))
        pv.sync()
        pv.store(y[b], pv.load(stage[j * 32 + (i // 4 ^ j % 8) * 4 + i % 4]))
