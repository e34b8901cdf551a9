"""A loop with one trip has a counter whose weight lies between those of two real digits."""

# verdict: proved
import pavo as pv

SIDE, ROW, IMAGE = 514, 520, 268320


@pv.kernel
def loop_of_one_trip(x: pv.In[pv.f32, 8, 4 * IMAGE], y: pv.Out[pv.f32, 4, 8]):
    pv.tag(x, lambda h, k: pv.Tag(h=h, k=k))
    pv.ensures(
        y,
        lambda n, h: [
            pv.Tag(h=h, k=IMAGE * n + ROW * r + c) for r in range(SIDE) for c in range(SIDE)
        ],
    )
    for n, pair in pv.grid(4, 4):
        h = pair * 2 + pv.arange(2)
        acc = pv.zeros((2, 1024), pv.f32)
        for r in range(SIDE):
            for first in range(0, SIDE, 1024):
                c = first + pv.arange(1024)[None, :]
                acc += pv.load(x[h[:, None], IMAGE * n + ROW * r + c], mask=c < SIDE)
        pv.store(y[n, h], pv.sum(acc, axis=1))
