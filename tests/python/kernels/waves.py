"""Kernels for what is special about gfx942."""

import pavo as pv

M, N, STEPS = pv.dims("M", "N", "STEPS")
E = pv.dtypes("E", pv.f8e4m3fnuz, pv.f8e5m2fnuz, pv.f8e4m3, pv.f8e5m2, pv.f16, pv.bf16)


@pv.kernel(warps=2)
def preshuffled(
    a: pv.In[pv.bf16, M, 16 * STEPS],
    b: pv.In[pv.bf16, N, STEPS, 64, 4],
    c: pv.Out[pv.f32, M, 16 * N],
):
    """`b` is stored as MFMA wants it, by lane and register, and the tag says what lies where."""
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda j, s, lane, r: pv.Tag(n=16 * j + lane % 16, k=16 * s + 4 * (lane // 16) + r))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(16 * STEPS)])

    for i, j in pv.grid(pv.cdiv(M, 16), N):
        k, n = pv.arange(16)[:, None], pv.arange(16)[None, :]
        acc = pv.zeros((16, 16))
        for step in range(STEPS):
            weights = pv.load(b[j, step, 16 * (k // 4) + n, k % 4])
            acc = pv.mma(pv.load(a.tile((16 * i, 16 * step), (16, 16))), weights, acc)
        pv.store(c.tile((16 * i, 16 * j), (16, 16)), acc)


@pv.kernel
def round_trip(x: pv.In[pv.f32, N], narrow: pv.Out[E, N], back: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 512)):
        rounded = pv.load(x.tile(512 * i, 512)).to(E)
        pv.store(narrow.tile(512 * i, 512), rounded)
        pv.store(back.tile(512 * i, 512), rounded.to(pv.f32))


@pv.kernel
def functions(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, 5, N]):
    for i in pv.grid(pv.cdiv(N, 512)):
        v = pv.load(x.tile(512 * i, 512))
        results = pv.sin(v), pv.cos(v), pv.tanh(v), pv.erf(v), pv.rsqrt(v)
        for row in pv.static_range(5):
            pv.store(y[row].tile(512 * i, 512), results[row])


@pv.kernel
def relay(
    x: pv.In[pv.f16, M, STEPS, 16, 64],
    y: pv.Out[pv.f32, M, 2, 16, 16],
    LOADERS: pv.Const = 1,
    WARPS: pv.Const = 3,
):
    """Odd warps are padded to waves. The pipe and the copies' barriers are made of atomics."""
    pipe = pv.pipe(2, rows=pv.shared(pv.f16, (16, 64), swizzle=128))
    turned = pv.shared(pv.f32, (2, 16, 16))
    for i in pv.grid(M, persistent=True, schedule="dynamic"):
        with pv.role("load", warps=LOADERS):
            for step in range(STEPS):
                pv.copy_async(pipe.acquire().rows, x[i, step])
                pipe.commit()
        with pv.role("math", warps=WARPS, copies=2) as half:
            acc = pv.zeros((16, 16))
            for _ in range(STEPS):
                rows = pipe.wait().rows
                acc = pv.mma(
                    pv.load(rows[:, :16]), pv.load(rows.tile((0, 32 * half), (16, 16))), acc
                )
                pipe.release()
            pv.sync()
            pv.store(turned[half], acc)
            pv.sync()
            pv.store(y[i, half], pv.load(turned[half].T))


@pv.kernel(warps=8)
def large(
    x: pv.In[pv.f32, 128, 136], turned: pv.Out[pv.f32, 136, 128], sums: pv.Out[pv.f32, 128, 136]
):
    """The tile is larger than LDS."""
    for _ in pv.grid(1):
        tile = pv.load(x)
        pv.store(turned, tile.T)
        pv.store(sums, pv.cumsum(tile, axis=0))


@pv.kernel(warps=3)
def count_threads(y: pv.InOut[pv.i32, N]):
    for i in pv.grid(N):
        pv.atomic_add(y[i], pv.shuffle_xor(1, 1))


@pv.kernel
def staged_by_data(
    x: pv.In[pv.f32, N, 4, 64], where: pv.In[pv.i32, N], y: pv.Out[pv.f32, N, 4, 64]
):
    """LLVM keeps the target's address in a vector register."""
    buffer = pv.shared(pv.f32, (2, 4, 64))
    for i in pv.grid(N):
        stage = buffer[where[i] % 2]
        pv.copy_async(stage, x[i])
        pv.copy_commit()
        pv.copy_wait()
        pv.sync()
        pv.store(y[i], pv.load(stage))
