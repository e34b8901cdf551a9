"""What is never written has to meet the promise too."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def scale_first_row(x: pv.InOut[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(x, lambda i, j: pv.Tag(i=0, j=j))
    for block in pv.grid(pv.cdiv(N, 128)):
        box = x[0].tile((block * 128,), (128,))
        pv.store(box, pv.load(box) * 2.0)  # finding: tag-mismatch
