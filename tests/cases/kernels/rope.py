"""Rotary embedding, in place."""

import pavo as pv

T, H = pv.dims("T", "H")
HALF = 64


@pv.kernel(warps=2)
def rope(x: pv.InOut[pv.f32, T, H, 2 * HALF], angle: pv.In[pv.f32, T, HALF]):
    pv.tag(x, lambda t, h, d: pv.Tag(t=t, h=h, pair=d % HALF))
    pv.tag(angle, lambda t, p: pv.Tag(t=t, pair=p))
    pv.ensures(x, lambda t, h, d: pv.Tag(t=t, h=h, pair=d % HALF))

    for t, h in pv.grid(T, H):
        d = pv.arange(HALF)
        low, high, turn = pv.load(x[t, h, d]), pv.load(x[t, h, d + HALF]), pv.load(angle[t, d])
        pv.sync()
        pv.store(x[t, h, d], low * pv.cos(turn) - high * pv.sin(turn))
        pv.store(x[t, h, d + HALF], high * pv.cos(turn) + low * pv.sin(turn))
