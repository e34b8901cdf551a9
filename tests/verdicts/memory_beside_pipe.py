"""A plain ring is guarded by the pipe that it goes with."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def scale(x: pv.In[pv.f32, M, N], gain: pv.In[pv.f32, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.tag(gain, lambda j: pv.Tag(j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))
    rows = pv.pipe(2, data=pv.shared(pv.f32, (128,)))
    gains = pv.shared(pv.f32, (2, 128))
    for row in pv.grid(M):
        with pv.role("fetch", warps=4):
            for step in range(pv.cdiv(N, 128)):
                pv.store(rows.acquire().data, pv.load(x[row].tile((step * 128,), (128,))))
                pv.store(gains[step % 2], pv.load(gain.tile((step * 128,), (128,))))
                rows.commit()
        with pv.role("scale", warps=4):
            for step in range(pv.cdiv(N, 128)):
                values = pv.load(rows.wait().data)
                pv.store(y[row].tile((step * 128,), (128,)), values * pv.load(gains[step % 2]))
                rows.release()
