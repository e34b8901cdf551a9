"""Halves of a row are swapped by slices."""

# verdict: proved
import pavo as pv

S = pv.dims("S")


@pv.kernel
def rotate(x: pv.In[pv.f32, S, 128], angle: pv.In[pv.f32, S, 64], y: pv.Out[pv.f32, S, 128]):
    pv.tag(x, lambda s, c: pv.Tag(s=s, pair=c % 64))
    pv.tag(angle, lambda s, c: pv.Tag(s=s, pair=c))
    pv.ensures(y, lambda s, c: pv.Tag(s=s, pair=c % 64))
    for block in pv.grid(pv.cdiv(S, 16)):
        both = pv.load(x.tile((block * 16, 0), (16, 128)))
        turn = pv.load(angle.tile((block * 16, 0), (16, 64)))
        low, high = both[:, :64], both[:, 64:]
        pv.store(y.tile((block * 16, 0), (16, 64)), low * pv.cos(turn) - high * pv.sin(turn))
        pv.store(y.tile((block * 16, 64), (16, 64)), low * pv.sin(turn) + high * pv.cos(turn))
