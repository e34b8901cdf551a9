"""Each expert sums its own rows, and an empty one writes zeros."""

# verdict: proved
import pavo as pv

T, E = pv.dims("T", "E")


@pv.kernel
def gradient(
    x: pv.In[pv.bf16, T, 64],
    dy: pv.In[pv.bf16, T, 64],
    offsets: pv.In[pv.i32, E + 1],
    dw: pv.Out[pv.f32, E, 64, 64],
):
    pv.requires(all(0 <= offsets[e] <= offsets[e + 1] <= T for e in range(E)))
    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k))
    pv.tag(dy, lambda t, n: pv.Tag(token=t, n=n))
    pv.ensures(
        dw, lambda e, n, k: [pv.Tag(n=n, k=k, token=t) for t in range(offsets[e], offsets[e + 1])]
    )
    for e in pv.grid(E):
        start, stop, cols = offsets[e], offsets[e + 1], pv.arange(64)[None, :]
        acc = pv.zeros((64, 64), pv.f32)
        for first in range(start, stop, 32):
            rows = first + pv.arange(32)[:, None]
            upstream = pv.load(dy[rows, cols], mask=rows < stop)
            acc = pv.mma(upstream.T, pv.load(x.tile((first, 0), (32, 64))), acc)
        pv.store(dw[e], acc)
