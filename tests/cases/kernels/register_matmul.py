"""c = a @ b.T thread by thread, with 2 by 2 results in each thread."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel(warps=8)
def register_matmul(a: pv.In[pv.f32, M, K], b: pv.In[pv.f32, N, K], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    xs, ys = pv.shared(pv.f32, (2, 32, 16)), pv.shared(pv.f32, (2, 32, 16))
    for i, j in pv.grid(pv.cdiv(M, 32), pv.cdiv(N, 32)):
        tx, ty = pv.thread_id() % 16, pv.thread_id() // 16
        c0, c1, c2, c3 = 0.0, 0.0, 0.0, 0.0
        for step in range(pv.cdiv(K, 16)):
            s, at = step % 2, step * 16 + tx
            for r in range(ty, 32, 16):
                xs[s, r, tx ^ (r % 16)] = a[i * 32 + r, at] if i * 32 + r < M and at < K else 0.0
                ys[s, r, tx] = b[j * 32 + r, at] if j * 32 + r < N and at < K else 0.0
            pv.sync()
            for k in range(16):
                x0, x1 = xs[s, ty, k ^ ty], xs[s, ty + 16, k ^ ty]
                y0, y1 = ys[s, tx, k], ys[s, tx + 16, k]
                c0, c1, c2, c3 = c0 + x0 * y0, c1 + x0 * y1, c2 + x1 * y0, c3 + x1 * y1
        for down, across, value in ((0, 0, c0), (0, 16, c1), (16, 0, c2), (16, 16, c3)):
            if i * 32 + ty + down < M and j * 32 + tx + across < N:
                c[i * 32 + ty + down, j * 32 + tx + across] = value
