"""A run cannot prove a condition on an element that it never wrote."""

# verdict: undecided
# shape: N=4
import pavo as pv

N = pv.dims("N")


@pv.kernel
def condition_at_one_shape(y: pv.Out[pv.i32, N]):
    pv.ensures(y[N] == 0)
    for i in pv.grid(N):
        y[i] = 0
