"""Nothing is known of an element that is not written."""

# verdict: undecided
import pavo as pv

N = pv.dims("N")


@pv.kernel
def condition_on_unwritten(y: pv.Out[pv.i32, N]):
    pv.writes(y, lambda i: i > 0)
    first = 0  # fix: first = 1
    pv.ensures(all(y[i] == 0 for i in range(first, N)))
    for i in pv.grid(N):
        if i > 0:
            y[i] = 0
