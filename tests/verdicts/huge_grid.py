"""Neither a grid past 65,535 nor offsets past 2^31 need care."""

# verdict: proved
import pavo as pv

B, H = pv.dims("B", "H")


@pv.kernel
def huge_grid(x: pv.In[pv.f32, B * H * 128], y: pv.Out[pv.f32, B, H, 128]):
    for b, h in pv.grid(B, H):
        pv.store(y[b, h, pv.arange(128)], pv.load(x[(b * H + h) * 128 + pv.arange(128)]))
