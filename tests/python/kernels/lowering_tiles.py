"""Portable kernels that between them take every path of the lowering."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.inline
def product(a, b, c, BM, BN, BK, a_is_transposed, b_is_transposed):
    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN), group=3):
        acc = pv.zeros((BM, BN), pv.f32)
        for k in range(0, K, BK):
            if a_is_transposed:
                x = pv.load(a.tile((k, i * BM), (BK, BM))).T
            else:
                x = pv.load(a.tile((i * BM, k), (BM, BK)))
            if b_is_transposed:
                y = pv.load(b.tile((j * BN, k), (BN, BK))).T
            else:
                y = pv.load(b.tile((k, j * BN), (BK, BN)))
            acc = pv.mma(x, y, acc)
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc)


@pv.kernel(warps=8)
def product_tn(a: pv.In[pv.f16, K, M], b: pv.In[pv.f16, K, N], c: pv.Out[pv.f32, M, N]):
    product(a, b, c, 64, 128, 32, True, False)


@pv.kernel(warps=3)
def product_odd(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, K, N], c: pv.Out[pv.f32, M, N]):
    product(a, b, c, 40, 20, 24, False, False)


@pv.kernel(warps=4)
def product_fp8(a: pv.In[pv.f8e4m3, M, K], b: pv.In[pv.f8e4m3, N, K], c: pv.Out[pv.f32, M, N]):
    product(a, b, c, 64, 48, 64, False, True)


@pv.kernel(warps=4)
def plain_attention(
    q: pv.In[pv.f16, M, 64],
    k: pv.In[pv.f16, N, 64],
    v: pv.In[pv.f16, N, 64],
    o: pv.Out[pv.f32, M, 64],
):
    for i in pv.grid(pv.cdiv(M, 64)):
        query = pv.load(q.tile((i * 64, 0), (64, 64)))
        top, total = pv.full((64,), -pv.inf, pv.f32), pv.zeros((64,), pv.f32)
        acc = pv.zeros((64, 64), pv.f32)
        for first in range(0, N, 48):
            keys = pv.load(k.tile((first, 0), (48, 64)))
            scores = pv.mma(query, keys.T, pv.zeros((64, 48), pv.f32)) * 0.125
            scores = pv.where(first + pv.arange(48)[None, :] < N, scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            weights = pv.exp(scores - new_top[:, None])
            rescale = pv.exp(top - new_top)
            total = total * rescale + pv.sum(weights, axis=1)
            values = pv.load(v.tile((first, 0), (48, 64)))
            acc = pv.mma(weights.to(pv.f16), values, acc * rescale[:, None])
            top = new_top
        pv.store(o.tile((i * 64, 0), (64, 64)), acc / total[:, None])


@pv.kernel(warps=6)
def reductions(
    x: pv.In[pv.f32, M, 24, 50],
    rows: pv.Out[pv.f32, M, 24],
    columns: pv.Out[pv.f32, M, 50],
    least: pv.Out[pv.f32, M],
    running: pv.Out[pv.f32, M, 24, 50],
):
    for i in pv.grid(M):
        tile = pv.load(x[i].tile((0, 0), (24, 50)))
        pv.store(rows[i].tile((0,), (24,)), pv.sum(tile, axis=1))
        pv.store(columns[i].tile((0,), (50,)), pv.max(tile, axis=0))
        least[i] = pv.min(pv.min(tile, axis=0), axis=0)
        pv.store(running[i].tile((0, 0), (24, 50)), pv.cumsum(tile, axis=1))


@pv.kernel(warps=4)
def rearrangements(
    x: pv.In[pv.bf16, M, 64, 64], y: pv.Out[pv.bf16, M, 64, 64], z: pv.Out[pv.f32, M, 30, 32]
):
    for i in pv.grid(M):
        tile = pv.load(x[i].tile((0, 0), (64, 64)))
        pv.store(y[i].tile((0, 0), (64, 64)), tile.T)
        wide = tile.to(pv.f32)
        mixed = wide[3:33, 32:] + wide[:30, :32] * wide[5, 7] + wide[34:, 1][:, None]
        pv.store(z[i].tile((0, 0), (30, 32)), mixed)


@pv.kernel(warps=2)
def maths(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, 12, N], shift: pv.f32):
    for i in pv.grid(pv.cdiv(N, 256)):
        t = pv.load(x.tile((i * 256,), (256,)))
        positive = pv.abs(t) + shift
        results = (
            (0, pv.exp(t)),
            (1, pv.exp2(t)),
            (2, pv.log(positive)),
            (3, pv.log2(positive)),
            (4, pv.sqrt(positive)),
            (5, pv.rsqrt(positive)),
            (6, pv.sin(t)),
            (7, pv.cos(t)),
            (8, pv.tanh(t)),
            (9, pv.erf(t)),
            (10, pv.floor(t) - pv.ceil(-t)),
            (11, pv.where(t > 0.5, t / positive, pv.minimum(t, -t))),
        )
        for row, result in results:
            pv.store(y[row].tile((i * 256,), (256,)), result)


@pv.kernel(warps=1)
def conversions(
    x: pv.In[pv.f32, N], y: pv.Out[pv.f32, 7, N], flags: pv.Out[pv.bool, N], small: pv.Out[pv.u8, N]
):
    for i in pv.grid(pv.cdiv(N, 100)):
        t = pv.load(x.tile((i * 100,), (100,)))
        types = (
            (0, pv.f16),
            (1, pv.bf16),
            (2, pv.f8e4m3),
            (3, pv.f8e5m2),
            (4, pv.i32),
            (5, pv.i64),
        )
        for row, dtype in types:
            pv.store(y[row].tile((i * 100,), (100,)), t.to(dtype).to(pv.f32))
        pv.store(y[6].tile((i * 100,), (100,)), (t.to(pv.bf16) * t.to(pv.bf16)).to(pv.f32))
        pv.store(flags.tile((i * 100,), (100,)), t < 0)
        pv.store(small.tile((i * 100,), (100,)), t.to(pv.u8))


@pv.kernel(warps=2)
def integers(x: pv.In[pv.i32, N], y: pv.Out[pv.i64, 8, N], divisor: pv.i32):
    pv.requires(divisor != 0)
    for i in pv.grid(pv.cdiv(N, 128)):
        t = pv.load(x.tile((i * 128,), (128,)))
        place = i * 128 + pv.arange(128)
        results = (
            (0, t // divisor),
            (1, t % divisor),
            (2, t // 8 + t % 8),
            (3, t * t),
            (4, (t ^ place) & 0x5A5A | 1),
            (5, t >> place % 40),
            (6, (place - 50) // 7 + (place - 50) % divisor),
            (7, pv.maximum(abs(t), place) + pv.sum(t, axis=0)),
        )
        for row, result in results:
            pv.store(y[row].tile((i * 128,), (128,)), result)


@pv.kernel(warps=4)
def histogram(
    bins: pv.In[pv.i32, N],
    x: pv.In[pv.f32, N],
    counts: pv.InOut[pv.i32, M],
    greatest: pv.InOut[pv.f32, M],
):
    pv.requires(all(0 <= bins[i] < M for i in range(N)))
    for i in pv.grid(pv.cdiv(N, 200)):
        at = i * 200 + pv.arange(200)
        which = pv.load(bins[at], mask=at < N)
        pv.atomic_add(counts[which], 1, mask=at < N)
        pv.atomic_max(greatest[which], pv.load(x[at], mask=at < N), mask=at < N)


@pv.kernel(warps=1)
def warp_sum(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    for row in pv.grid(M):
        lane = pv.thread_id()
        total = 0.0
        for column in range(N - 1 - lane, -1, -32):
            total += x[row, column]
        for mask in (16, 8, 4, 2, 1):
            total += pv.shuffle_xor(total, mask)
        if lane == 0:
            y[row] = total


@pv.kernel(warps=2)
def scale_in_place(x: pv.InOut[pv.f32, M, 12], calls: pv.InOut[pv.i32, M]):
    for row in pv.grid(M, schedule="dynamic"):
        values = pv.with_layout(pv.load(x[row].tile((0,), (12,))), "(3:r1 4:t16)")
        pv.store(x[row].tile((0,), (12,)), values / pv.sum(values, axis=0))
        calls[row] += 1


@pv.kernel(warps=1)
def guarded_gather(x: pv.In[pv.f32, M], indices: pv.In[pv.i64, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 32)):
        at = pv.load(indices.tile((i * 32,), (32,)))
        pv.store(y.tile((i * 32,), (32,)), pv.load(x[at], mask=(at >= 0) & (at < M), other=-1.0))
