"""Copies that take items in turn each need a buffer of their own."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def alternating_copies_share_a_buffer(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    rows = pv.shared(pv.f32, (2, 128))
    for i in pv.grid(M, persistent=True):
        with pv.role("flip", warps=2, copies=2, alternate=True) as copy:
            own = copy // 2  # fix: own = copy
            at = pv.arange(128)
            pv.store(rows[own, at], pv.load(x[i, at]))  # finding: race
            pv.sync()
            pv.store(y[i, at], pv.load(rows[own, 127 - at]))
            pv.sync()
