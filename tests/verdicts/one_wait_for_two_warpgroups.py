"""A thread's wait says nothing of the other warpgroup's wgmma."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel(warps=8)
def one_wait_for_two_warpgroups(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, 64, K],
    c: pv.Out[pv.f32, M, 64],
):
    left = pv.shared(pv.bf16, (128, 64), swizzle=128)
    right = pv.shared(pv.bf16, (64, 64), swizzle=128)
    for i in pv.grid(pv.cdiv(M, 128)):
        acc = pv.zeros((128, 64), pv.f32)
        for k in range(0, K, 64):
            pv.store(right, pv.load(b.tile((0, k), (64, 64))))  # finding: race
            pv.store(left, pv.load(a.tile((128 * i, k), (128, 64))))
            pv.sync()
            acc = pv.wgmma(left, right.T, acc)
            pv.wgmma_wait(0)
            # fix: pv.sync()
        pv.store(c.tile((128 * i, 0), (128, 64)), acc)
