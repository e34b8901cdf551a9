"""The next trip loads into the registers that a wgmma is reading."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def factor_before_wait(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, 64, 64],
    c: pv.Out[pv.f32, M, 64],
):
    right = pv.shared(pv.bf16, (64, 64), swizzle=128)
    for i in pv.grid(pv.cdiv(M, 64)):
        pv.store(right, pv.load(b.tile((0, 0), (64, 64))))
        pv.sync()
        acc = pv.zeros((64, 64), pv.f32)
        for k in range(0, K, 64):
            left = pv.load(a.tile((64 * i, k), (64, 64)))
            acc = pv.wgmma(left, right.T, acc)  # finding: async-use
            pv.wgmma_wait(1)  # fix: pv.wgmma_wait(0)
        pv.wgmma_wait(0)
        pv.store(c.tile((64 * i, 0), (64, 64)), acc)
