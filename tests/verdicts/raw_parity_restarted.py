"""The parity starts from 0 on each item, while the phases run on."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def raw_parity_restarted(x: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    row = pv.shared(pv.f32, (1, 32))
    landed = pv.mbarrier(1)
    for i in pv.grid(M, persistent=True):
        landed[0].arrive(bytes=128)
        pv.tma_load(row, x.tile((i, 0), (1, 32)), barrier=landed[0])
        landed[0].wait(0)  # finding: deadlock
        pv.store(y.tile((i, 0), (1, 32)), pv.load(row))
        pv.sync()
