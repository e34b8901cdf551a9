"""One operand is a constant everywhere."""

# verdict: invalid
import pavo as pv

N = pv.dims("N")


@pv.kernel
def difference(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(i=i))
    for block in pv.grid(pv.cdiv(N, 128)):
        here = pv.load(x.tile((block * 128,), (128,)))
        after = pv.load(x.tile((N,), (128,)))
        pv.assert_tags(  # finding: vacuous
            lambda t, u: u.i == t.i + 1 and t.i // 128 == block, here, after
        )
        pv.store(y.tile((block * 128,), (128,)), after - here)
