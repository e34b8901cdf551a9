"""A flat offset is swizzled by its own higher bits."""

# verdict: proved
import pavo as pv

M = pv.dims("M")


@pv.kernel(warps=8)
def swz128(x: pv.In[pv.bf16, M, 64, 64], y: pv.Out[pv.bf16, M, 64, 64]):
    pv.tag(x, lambda m, i, j: pv.Tag(m=m, i=i, j=j))
    pv.ensures(y, lambda m, j, i: pv.Tag(m=m, i=i, j=j))
    s = pv.shared(pv.bf16, (4096,))
    for m in pv.grid(M):
        for e in range(pv.thread_id(), 4096, 256):
            s[e ^ ((e >> 3) & 56)] = x[m, e // 64, e % 64]
        pv.sync()
        for e in range(pv.thread_id(), 4096, 256):
            f = e % 64 * 64 + e // 64
            y[m, e // 64, e % 64] = s[f ^ ((f >> 3) & 56)]
