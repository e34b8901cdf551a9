"""A result is read while its wgmma is in flight."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def accumulator_before_wait(a: pv.In[pv.bf16, M, 64], c: pv.Out[pv.f32, M, 64]):
    tile = pv.shared(pv.bf16, (64, 64), swizzle=128)
    for i in pv.grid(pv.cdiv(M, 64)):
        pv.store(tile, pv.load(a.tile((64 * i, 0), (64, 64))))
        pv.sync()
        first = pv.wgmma(tile, tile.T)
        second = pv.wgmma(tile, tile)
        pv.wgmma_wait(1)  # fix: pv.wgmma_wait(0)
        total = first + second  # finding: async-use
        pv.store(c.tile((64 * i, 0), (64, 64)), total)
