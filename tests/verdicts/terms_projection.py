"""A sum that is scaled by the element's own value, as in the gradient of a norm."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def terms_projection(dy: pv.In[pv.f32, N], x: pv.In[pv.f32, N], dx: pv.Out[pv.f32, N]):
    pv.requires(N <= 128)
    pv.tag(dy, lambda j: pv.Tag(col=j))
    pv.tag(x, lambda j: pv.Tag(col=j))
    pv.ensures(dx, lambda j: pv.Tag(col=j))
    pv.ensures(dx, lambda j: [pv.Tag(col=c) for c in range(N)])
    for _ in pv.grid(1):
        v, g = pv.load(x.tile(0, 128)), pv.load(dy.tile(0, 128))
        along = pv.sum((g * v)[:64])  # fix: along = pv.sum(g * v)
        pv.store(dx.tile(0, 128), g - v * along)  # finding: coverage
