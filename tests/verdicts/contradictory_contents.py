"""No tensor meets this requirement."""

# verdict: invalid
import pavo as pv

N = pv.dims("N")


@pv.kernel
def contradictory_contents(at: pv.In[pv.i32, N], y: pv.Out[pv.i32, N]):
    pv.requires(all(0 <= at[i] < i for i in range(N)))  # finding: vacuous
    for i in pv.grid(N):
        y[i] = at[i]
