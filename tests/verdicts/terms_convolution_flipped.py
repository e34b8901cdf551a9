"""The filter is applied back to front."""

# verdict: refuted
import pavo as pv

T, C, F, R = pv.dims("T", "C", "F", "R")


@pv.kernel
def convolve(x: pv.In[pv.bf16, T, C], w: pv.In[pv.bf16, R, C, F], y: pv.Out[pv.f32, T, F]):
    pv.tag(x, lambda t, c: pv.Tag(t=t, c=c))
    pv.tag(w, lambda r, c, f: pv.Tag(r=r, c=c, f=f))
    pv.ensures(
        y,
        lambda t, f: [
            pv.Tag(t=t - r, r=r, c=c, f=f) for r in range(R) for c in range(C) if t - r >= 0
        ],
    )
    for i, j in pv.grid(pv.cdiv(T, 64), pv.cdiv(F, 64)):
        acc = pv.zeros((64, 64), pv.f32)
        for r in range(R):
            for c in range(0, C, 32):
                window = pv.load(x.tile((i * 64 - r, c), (64, 32)))
                acc = pv.mma(window, pv.load(w[R - 1 - r].tile((c, j * 64), (32, 64))), acc)
        pv.store(y.tile((i * 64, j * 64), (64, 64)), acc)  # finding: coverage
