"""An uninitialised element chooses what is loaded."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def pick(x: pv.In[pv.f32, N, 2], y: pv.Out[pv.f32, N]):
    choice = pv.shared(pv.i32, (32,))
    for row in pv.grid(N):
        y[row] = x[row, choice[0] % 2]  # finding: uninitialized
