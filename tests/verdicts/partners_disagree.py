"""The blocks of a cluster make different numbers of multicasts."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def partners_disagree(x: pv.In[pv.f32, K, 32], y: pv.Out[pv.f32, M, 32]):
    pipe = pv.pipe(2, rows=pv.shared(pv.f32, (16, 32)))
    for i in pv.grid(M, cluster=(2,)):
        steps = i + 1  # fix: steps = i // 2 + 1
        with pv.role("load", warps=1):
            for k in range(steps):
                pv.tma_load(pipe.acquire().rows, x.tile((16 * k, 0), (16, 32)), multicast=0)
                pipe.commit()  # finding: deadlock
        with pv.role("add", warps=1):
            total = pv.zeros((32,), pv.f32)
            for _ in range(steps):
                total = total + pv.sum(pv.load(pipe.wait().rows), axis=0)
                pipe.release()
            pv.store(y.tile((i, 0), (1, 32)), total[None, :])
