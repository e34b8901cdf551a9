"""A field that operands disagree on is mixed."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def axpy(x: pv.In[pv.f32, N], y: pv.In[pv.f32, N], z: pv.Out[pv.f32, N], alpha: pv.f32):
    pv.tag(x, lambda i: pv.Tag(i=i))
    pv.tag(y, lambda i: pv.Tag(i=i))
    pv.ensures(z, lambda i: pv.Tag(i=i))
    for block in pv.grid(pv.cdiv(N, 256)):
        left = pv.load(x.tile((block * 256,), (256,)))
        right = pv.load(y.tile((0,), (256,)))
        pv.store(z.tile((block * 256,), (256,)), alpha * left + right)  # finding: tag-mismatch
