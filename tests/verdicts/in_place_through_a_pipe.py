"""A row may be overwritten only once its own TMA load has been waited for."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def in_place_through_a_pipe(x: pv.InOut[pv.f32, M, K, 32]):
    pipe = pv.pipe(2, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M, persistent=True):
        pv.tma_load(pipe.acquire().row, x[i].tile((0, 0), (1, 32)))
        pipe.commit()
        for k in range(K):
            if k + 1 < K:
                pv.tma_load(pipe.acquire().row, x[i].tile((k + 1, 0), (1, 32)))
                pipe.commit()
            row = pv.load(pipe.wait().row)
            pipe.release()
            at = k + 1  # fix: at = k
            pv.store(x[i].tile((at, 0), (1, 32)), row * 2.0)  # finding: async-use
