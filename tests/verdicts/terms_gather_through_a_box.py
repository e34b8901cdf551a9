"""The indices of rows past the end are 0, so the `token` field is a selection."""

# verdict: proved
import pavo as pv

T, M, K = pv.dims("T", "M", "K")


@pv.kernel
def gathered_sum(x: pv.In[pv.f32, T, K], index: pv.In[pv.i32, M], y: pv.Out[pv.f32, M]):
    pv.requires(all(0 <= index[m] < T for m in range(M)))
    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k))
    pv.ensures(y, lambda m: [pv.Tag(token=index[m], k=k) for k in range(K)])
    for i in pv.grid(pv.cdiv(M, 8)):
        tokens = pv.load(index.tile(i * 8, 8))[:, None]
        total = pv.zeros((8,))
        for k in range(0, K, 32):
            depth = k + pv.arange(32)[None, :]
            total += pv.sum(pv.load(x[tokens, depth], mask=depth < K), axis=1)
        pv.store(y.tile(i * 8, 8), total)
