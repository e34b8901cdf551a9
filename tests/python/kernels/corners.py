"""What the instruction set's documents say that a plain spelling would get wrong."""

import pavo as pv


@pv.kernel
def reread(x: pv.In[pv.f32, 8, 32], t: pv.InOut[pv.f32, 8, 32], y: pv.Out[pv.f32, 8, 32]):
    pipe = pv.pipe(1, a=pv.shared(pv.f32, (8, 32)))
    for _ in pv.grid(1):
        pv.store(t, pv.load(x))
        pv.sync()
        pv.tma_load(pipe.acquire().a, t.tile((0, 0), (8, 32)))
        pipe.commit()
        pv.store(y, pv.load(pipe.wait().a))
        pipe.release()


@pv.kernel
def not_numbers(
    x: pv.In[pv.f32, 2], low: pv.InOut[pv.f32, 2], high: pv.InOut[pv.f32, 2], n: pv.Out[pv.i64, 2]
):
    for _ in pv.grid(1):
        values = pv.load(x)
        pv.atomic_min(low, values)
        pv.atomic_max(high, values)
        pv.store(n, values.to(pv.i64))
