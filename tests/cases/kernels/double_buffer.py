"""y = a @ x, with two buffers filled by asynchronous copies."""

import pavo as pv

M, K = pv.dims("M", "K")
BM, BK = 32, 64


@pv.kernel(warps=4)
def matvec(a: pv.In[pv.f32, M, K], x: pv.In[pv.f32, K], y: pv.Out[pv.f32, M]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(x, lambda k: pv.Tag(k=k))
    pv.ensures(y, lambda m: [pv.Tag(m=m, k=k) for k in range(K)])

    tiles = pv.shared(pv.f32, (2, BM, BK))
    steps = pv.cdiv(K, BK)
    for i in pv.grid(pv.cdiv(M, BM), persistent=True):
        pv.copy_async(tiles[0], a.tile((i * BM, 0), (BM, BK)))
        pv.copy_commit()
        acc = pv.zeros((BM,), pv.f32)
        for step in range(steps):
            if step + 1 < steps:
                pv.copy_async(tiles[(step + 1) % 2], a.tile((i * BM, (step + 1) * BK), (BM, BK)))
                pv.copy_commit()
                pv.copy_wait(1)
            else:
                pv.copy_wait(0)
            pv.sync()
            part = pv.load(x.tile((step * BK,), (BK,)))
            acc = acc + pv.sum(pv.load(tiles[step % 2]) * part[None, :], axis=1)
            pv.sync()  # everyone has read this buffer
        pv.store(y.tile((i * BM,), (BM,)), acc)
