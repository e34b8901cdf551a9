"""With K of 0 the consumer still waits for a first row."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")
K = pv.dims("K", min=0)


@pv.kernel
def empty_sequence_hangs(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32]):
    # fix: pv.requires(K > 0)
    pipe = pv.pipe(2, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M):
        with pv.role("load", warps=1):
            for k in range(K):
                pv.tma_load(pipe.acquire().row, x[i].tile((k, 0), (1, 32)))
                pipe.commit()
        with pv.role("add", warps=1):
            total = pv.load(pipe.wait().row)  # finding: deadlock
            pipe.release()
            for _ in range(1, K):
                total = total + pv.load(pipe.wait().row)
                pipe.release()
            pv.store(y.tile((i, 0), (1, 32)), total)
