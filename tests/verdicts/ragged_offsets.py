"""Sequences are apart only if their offsets rise."""

# verdict: refuted
import pavo as pv

B, T = pv.dims("B", "T")


@pv.kernel
def ragged_offsets(start: pv.In[pv.i32, B + 1], x: pv.InOut[pv.f32, T]):
    pv.requires(all(0 <= start[b] <= T for b in range(B + 1)))
    # fix: pv.requires(all(start[b] <= start[b + 1] for b in range(B)))
    for b in pv.grid(B):
        for t in range(start[b] + pv.thread_id(), start[b + 1], 128):
            x[t] = 0.0  # finding: race
