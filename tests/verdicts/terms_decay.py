"""A linear recurrence scales its earlier terms."""

# verdict: proved
import pavo as pv

B, T = pv.dims("B", "T")


@pv.kernel(warps=1)
def recur(a: pv.In[pv.f32, B, T], x: pv.In[pv.f32, B, T], y: pv.Out[pv.f32, B, T]):
    pv.tag(a, lambda b, t: pv.Tag(b=b, t=t))
    pv.tag(x, lambda b, t: pv.Tag(b=b, t=t))
    pv.ensures(y, lambda b, t: [pv.Tag(b=b, t=u) for u in range(t + 1)])
    for b in pv.grid(B):
        state = 0.0
        for t in range(T):
            state = state * a[b, t] + x[b, t]
            y[b, t] = state
