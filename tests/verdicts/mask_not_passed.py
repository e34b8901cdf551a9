"""A tail mask that is computed and not used."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def mask_not_passed(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 128)):
        at = i * 128 + pv.arange(128)
        live = at < N
        values = pv.load(x[at])  # finding: bounds  # fix: values = pv.load(x[at], mask=live)
        pv.store(y[at], values, mask=live)
