"""A 3 by 3 convolution as an implicit product."""

import pavo as pv

H, W, C, F = pv.dims("H", "W", "C", "F")
BM, BN, BK = 64, 64, 32


@pv.kernel(warps=4)
def conv2d(x: pv.In[pv.f16, H, W, C], w: pv.In[pv.f16, 3, 3, C, F], y: pv.Out[pv.f32, H, W, F]):
    pv.tag(x, lambda h, v, c: pv.Tag(h=h, v=v, c=c))
    pv.tag(w, lambda r, s, c, f: pv.Tag(r=r, s=s, c=c, f=f))
    pv.ensures(
        y,
        lambda h, v, f: [
            pv.Tag(h=h + r - 1, v=v + s - 1, r=r, s=s, c=c, f=f)
            for r in range(3)
            for s in range(3)
            for c in range(C)
            if 0 <= h + r - 1 < H and 0 <= v + s - 1 < W
        ],
    )

    for h, i, j in pv.grid(H, pv.cdiv(W, BM), pv.cdiv(F, BN)):
        acc = pv.zeros((BM, BN), pv.f32)
        for tap in range(9):
            r, s = tap // 3, tap % 3
            if 0 <= h + r - 1 < H:
                for c in range(0, C, BK):
                    left = pv.load(x[h + r - 1].tile((i * BM + s - 1, c), (BM, BK)))
                    acc = pv.mma(left, pv.load(w[r, s].tile((c, j * BN), (BK, BN))), acc)
        pv.store(y[h].tile((i * BM, j * BN), (BM, BN)), acc)
