"""Threads leave a loop with a barrier after different numbers of trips."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def barrier_in_ragged_loop(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for _ in pv.grid(1):
        t = pv.thread_id()
        for first in range(0, N - t, 128):  # fix: for first in range(0, N, 128):
            pv.sync()  # finding: deadlock
            if first + t < N:
                y[first + t] = x[first + t]
