"""A convolution whose taps and channels share one flat index."""

# verdict: proved
import pavo as pv

H, W, C, F = pv.dims("H", "W", "C", "F")


@pv.kernel
def convolve(x: pv.In[pv.bf16, H, W, C], w: pv.In[pv.bf16, 3, 3, C, F], y: pv.Out[pv.f32, H, W, F]):
    pv.tag(x, lambda h, v, c: pv.Tag(h=h, v=v, c=c))
    pv.tag(w, lambda r, s, c, f: pv.Tag(r=r, s=s, c=c, f=f))
    pv.ensures(
        y,
        lambda p, q, f: [
            pv.Tag(h=p + r - 1, v=q + s - 1, r=r, s=s, c=c, f=f)
            for r in range(3)
            for s in range(3)
            for c in range(C)
            if 0 <= p + r - 1 < H and 0 <= q + s - 1 < W
        ],
    )
    for i, j in pv.grid(pv.cdiv(H * W, 64), pv.cdiv(F, 64)):
        pixel, f = i * 64 + pv.arange(64)[:, None], j * 64 + pv.arange(64)[None, :]
        p, q = pixel // W, pixel % W
        acc = pv.zeros((64, 64), pv.f32)
        for first in range(0, 9 * C, 32):
            k = first + pv.arange(32)
            r, s, c = k // C // 3, k // C % 3, k % C
            h, v = p + r[None, :] - 1, q + s[None, :] - 1
            inside = (h >= 0) & (h < H) & (v >= 0) & (v < W)
            left = pv.load(x[h, v, c[None, :]], mask=inside)
            right = pv.load(
                w[r[:, None], s[:, None], c[:, None], f], mask=(r[:, None] < 3) & (f < F)
            )
            acc = pv.mma(left, right, acc)
        pv.store(y[p, q, f], acc, mask=(p < H) & (f < F))
