"""An offset that is kept in 32 bits wraps in a large tensor."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def offset_narrowed(x: pv.In[pv.f32, 2 * N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(N):
        at = (2 * i).to(pv.i32)  # finding: arithmetic  # fix: at = 2 * i
        y[i] = x[at]
