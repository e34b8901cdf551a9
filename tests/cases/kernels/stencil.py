"""A three-point stencil written thread by thread, with a halo in shared memory."""

import pavo as pv

N = pv.dims("N")


@pv.kernel(warps=4)
def stencil(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(at=i))
    pv.ensures(y, lambda i: [pv.Tag(at=j) for j in range(i - 1, i + 2) if 0 <= j < N])

    near = pv.shared(pv.f32, (130,))
    for block in pv.grid(pv.cdiv(N, 128)):
        t = pv.thread_id()
        for at in range(t, 130, 128):
            source = block * 128 + at - 1
            near[at] = x[source] if 0 <= source < N else 0.0
        pv.sync()
        if block * 128 + t < N:
            y[block * 128 + t] = 0.25 * near[t] + 0.5 * near[t + 1] + 0.25 * near[t + 2]
