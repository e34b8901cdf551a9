"""One block resets a counter that the others add to."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def counter_reset_while_used(count: pv.InOut[pv.i32, 1], x: pv.In[pv.i32, N]):
    for i in pv.grid(N):
        if i == 1:  # fix: if i < 0:
            count[0] = 0  # finding: race
        pv.atomic_add(count[0], x[i])
