"""Two tiles change places on each trip."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def copy(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(i=i))
    pv.ensures(y, lambda i: pv.Tag(i=i))
    for _ in pv.grid(1):
        now, soon = pv.load(x.tile((0,), (128,))), pv.load(x.tile((128,), (128,)))
        for first in range(0, N, 128):
            pv.store(y.tile((first,), (128,)), now)
            now, soon = soon, pv.load(x.tile((first + 256,), (128,)))
