"""Maximum pooling over 3 by 3 windows, with a stride of 2."""

import pavo as pv

H, W = pv.dims("H", "W")
BLOCK = 128


@pv.kernel(warps=4)
def pool(x: pv.In[pv.f32, H, W], y: pv.Out[pv.f32, (H + 1) // 2, (W + 1) // 2]):
    pv.tag(x, lambda h, w: pv.Tag(h=h, w=w))
    pv.ensures(
        y,
        lambda i, j: [
            pv.Tag(h=2 * i + r, w=2 * j + s)
            for r in range(-1, 2)
            for s in range(-1, 2)
            if 0 <= 2 * i + r < H and 0 <= 2 * j + s < W
        ],
        over="max",
    )

    for i, part in pv.grid((H + 1) // 2, pv.cdiv((W + 1) // 2, BLOCK)):
        top = pv.full((BLOCK,), -pv.inf, pv.f32)
        for r in range(3):
            for s in range(3):
                h, w = 2 * i + r - 1, 2 * (part * BLOCK + pv.arange(BLOCK)) + s - 1
                inside = (h >= 0) & (h < H) & (w >= 0) & (w < W)
                top = pv.maximum(top, pv.load(x[h, w], mask=inside, other=-pv.inf))
        pv.store(y[i].tile((part * BLOCK,), (BLOCK,)), top)
