"""The constant is not the one promised."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def shift(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(i=i))
    pv.ensures(y, lambda i: pv.Tag(i=i - 2) if i >= 2 else 1.0)
    for block in pv.grid(pv.cdiv(N, 128)):
        pv.store(  # finding: tag-mismatch
            y.tile((block * 128,), (128,)), pv.load(x.tile((block * 128 - 2,), (128,)))
        )
