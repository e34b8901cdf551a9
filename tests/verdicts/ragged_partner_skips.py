"""A block cannot skip an item whose multicast its partner waits for."""

# verdict: refuted
import pavo as pv

T = pv.dims("T")


@pv.kernel
def copy(x: pv.In[pv.f32, 8, 32], y: pv.InOut[pv.f32, T, 8, 32]):
    pipe = pv.pipe(1, x=pv.shared(pv.f32, (8, 32)))
    for i in pv.grid(T, cluster=2):
        if i >= T:  # fix: if i // 2 * 2 >= T:
            continue
        with pv.role("load", warps=1):
            pv.tma_load(pipe.acquire().x, x, multicast=0)
            pipe.commit()  # finding: deadlock  # fix: pipe.commit()
        with pv.role("store", warps=1):
            values = pv.load(pipe.wait().x)
            pipe.release()
            pv.store(y.tile((i, 0, 0), (1, 8, 32)), values[None, :, :])
