"""The wait leaves in flight the very copy that is read."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def partial_wait(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    row = pv.shared(pv.f32, (1, 128))
    for i in pv.grid(M):
        pv.copy_async(row, x.tile((i, 0), (1, 128)))
        pv.copy_commit()
        pv.copy_wait(1)  # fix: pv.copy_wait(0)
        pv.sync()
        pv.store(y.tile((i, 0), (1, 128)), pv.load(row))  # finding: async-use
