"""Hopper kernels that between them use every descriptor, box and barrier of the lowering."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.inline
def factor(tile, is_transposed):
    if is_transposed:
        return tile.T
    return tile


@pv.inline
def consume(pipe, c, row, column, BM, BN, steps, a_is_transposed, b_is_transposed):
    acc = pv.zeros((BM, BN), pv.f32)
    for _ in range(steps):
        slot = pipe.wait()
        acc = pv.wgmma(factor(slot.a, a_is_transposed), factor(slot.b, b_is_transposed), acc)
        pv.wgmma_wait(0)
        pipe.release()
    pv.store(c.tile((row, column), (BM, BN)), acc)


@pv.kernel
def k_major(
    a: pv.In[pv.f16, M, K],
    b: pv.In[pv.f16, N, K],
    c: pv.Out[pv.f32, M, N],
    SWIZZLE: pv.Const[32, 64, 128] = 128,
):
    pipe = pv.pipe(
        2,
        a=pv.shared(pv.f16, (128, 128), swizzle=SWIZZLE),
        b=pv.shared(pv.f16, (80, 128), swizzle=SWIZZLE),
    )
    steps = pv.cdiv(K, 128)
    for i, j in pv.grid(pv.cdiv(M, 128), pv.cdiv(N, 80), persistent=True, cluster=(2, 2)):
        with pv.role("math", warps=8):
            consume(pipe, c, i * 128, j * 80, 128, 80, steps, False, True)
        with pv.role("load", warps=1):
            for step in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((i * 128, step * 128), (128, 128)), multicast=1)
                pv.tma_load(slot.b, b.tile((j * 80, step * 128), (80, 128)))
                pipe.commit()


@pv.kernel
def mn_major(
    a: pv.In[pv.bf16, K, M],
    b: pv.In[pv.bf16, K, N],
    c: pv.Out[pv.f32, M, N],
    SWIZZLE: pv.Const[32, 64, 128] = 128,
):
    pipe = pv.pipe(
        3,
        a=pv.shared(pv.bf16, (32, 128), swizzle=SWIZZLE),
        b=pv.shared(pv.bf16, (32, 128), swizzle=SWIZZLE),
    )
    steps = pv.cdiv(K, 32)
    for i, j in pv.grid(pv.cdiv(M, 128), pv.cdiv(N, 128)):
        with pv.role("load", warps=4):
            for step in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((step * 32, i * 128), (32, 128)))
                pv.tma_load(slot.b, b.tile((step * 32, j * 128), (32, 128)))
                pipe.commit()
        with pv.role("math", warps=4):
            consume(pipe, c, i * 128, j * 128, 128, 128, steps, True, False)


@pv.kernel
def ping_pong_fp8(a: pv.In[pv.f8e4m3, M, K], b: pv.In[pv.f8e4m3, N, K], c: pv.Out[pv.f32, M, N]):
    pipe = pv.pipe(
        3,
        a=pv.shared(pv.f8e4m3, (64, 128), swizzle=128),
        b=pv.shared(pv.f8e4m3, (24, 128), swizzle=128),
    )
    steps = pv.cdiv(K, 128)
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 24), persistent=True):
        with pv.role("load", warps=4, registers=40):
            for step in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((i * 64, step * 128), (64, 128)))
                pv.tma_load(slot.b, b.tile((j * 24, step * 128), (24, 128)))
                pipe.commit()
        with pv.role("math", warps=4, copies=2, registers=232, alternate=True):
            consume(pipe, c, i * 64, j * 24, 64, 24, steps, False, True)


@pv.kernel
def copied_factors(a: pv.In[pv.f16, M, K], b: pv.In[pv.f16, N, K], c: pv.Out[pv.f32, M, N]):
    pipe = pv.pipe(
        2, a=pv.shared(pv.f16, (64, 64), swizzle=128), b=pv.shared(pv.f16, (64, 64), swizzle=128)
    )
    steps = pv.cdiv(K, 64)
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64), persistent=True):
        with pv.role("load", warps=4):
            for step in range(steps):
                slot = pipe.acquire()
                pv.copy_async(slot.a, a.tile((i * 64, step * 64), (64, 64)))
                pv.store(slot.b, pv.load(b.tile((j * 64, step * 64), (64, 64))))
                pipe.commit()
        with pv.role("math", warps=4):
            consume(pipe, c, i * 64, j * 64, 64, 64, steps, False, True)


@pv.kernel(warps=4)
def raw_barrier(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    landed = pv.mbarrier(1, arrivals=1)
    written = pv.named_barrier(1, threads=128)
    incoming = pv.shared(pv.f32, (16, 48))
    outgoing = pv.shared(pv.f32, (16, 48))
    for i, j in pv.grid(pv.cdiv(M, 16), pv.cdiv(N, 48)):
        landed[0].arrive(bytes=16 * 48 * 4)
        pv.tma_load(incoming, x.tile((i * 16, j * 48), (16, 48)), barrier=landed[0])
        landed[0].wait(0)
        pv.store(outgoing, pv.load(incoming) * 2.0)
        written[0].sync()
        pv.tma_store(y.tile((i * 16, j * 48), (16, 48)), outgoing)


@pv.kernel
def queued(a: pv.In[pv.f16, M, K], b: pv.In[pv.f16, N, K], c: pv.Out[pv.f32, M, N]):
    pipe = pv.pipe(
        2, a=pv.shared(pv.f16, (64, 64), swizzle=128), b=pv.shared(pv.f16, (16, 64), swizzle=128)
    )
    steps = pv.cdiv(K, 64)
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 16), schedule="dynamic", cluster=(2, 1)):
        with pv.role("math", warps=4):
            consume(pipe, c, i * 64, j * 16, 64, 16, steps, False, True)
        with pv.role("load", warps=2):
            for step in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((i * 64, step * 64), (64, 64)))
                pv.tma_load(slot.b, b.tile((j * 16, step * 64), (16, 64)), multicast=0)
                pipe.commit()


@pv.kernel(warps=4)
def held_factor(q: pv.In[pv.f16, 64, 64], k: pv.In[pv.f16, N, 64], y: pv.Out[pv.f32, 64, 64]):
    """Unless the lowering prevents it, ptxas 13.0 puts `weights` in the registers of `query`."""
    keys = pv.shared(pv.f16, (64, 64), swizzle=128)
    for _ in pv.grid(1):
        query, acc = pv.load(q), pv.zeros((64, 64))
        for first in range(0, N, 64):
            pv.sync()
            pv.store(keys, pv.load(k.tile((first, 0), (64, 64))))
            pv.sync()
            scores = pv.wgmma(query, keys.T)
            pv.wgmma_wait(0)
            weights = scores.to(pv.f16)
            if first > 64:
                acc = -acc
            acc = pv.wgmma(weights, keys, acc)
            pv.wgmma_wait(0)
        pv.store(y, acc)


@pv.kernel
def three_partners(x: pv.In[pv.f32, N, 64], y: pv.Out[pv.f32, 3, 16, 64]):
    pipe = pv.pipe(2, x=pv.shared(pv.f32, (16, 64)))
    for i in pv.grid(3, cluster=(3,)):
        with pv.role("load", warps=1):
            for first in range(0, N, 16):
                pv.tma_load(pipe.acquire().x, x.tile((first, 0), (16, 64)), multicast=0)
                pipe.commit()
        with pv.role("add", warps=2):
            total = pv.zeros((16, 64))
            for _ in range(0, N, 16):
                total += pv.load(pipe.wait().x)
                pipe.release()
            pv.store(y[i], total)
