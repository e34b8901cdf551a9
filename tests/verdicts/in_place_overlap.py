"""Tiles that are updated in place overlap by one element."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def in_place_overlap(x: pv.InOut[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 128)):
        box = x.tile((i * 127,), (128,))  # fix: box = x.tile((i * 128,), (128,))
        values = pv.load(box)  # finding: race
        pv.store(box, values * 2.0)
