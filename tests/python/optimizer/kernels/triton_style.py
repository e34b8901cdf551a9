"""c = a @ b with masked gathers and one block size, as a kernel comes over from Triton."""

import pavo

M, N, K = pavo.dims("M", "N", "K")


@pavo.kernel
def matmul(
    a: pavo.In[pavo.f16, M, K],
    b: pavo.In[pavo.f16, K, N],
    c: pavo.Out[pavo.f16, M, N],
    BLOCK: pavo.Const = 32,
):
    pavo.tag(a, lambda m, k: pavo.Tag(m=m, k=k))
    pavo.tag(b, lambda k, n: pavo.Tag(n=n, k=k))
    pavo.ensures(c, lambda m, n: [pavo.Tag(m=m, n=n, k=k) for k in range(K)])

    for pid_m, pid_n in pavo.grid(pavo.cdiv(M, BLOCK), pavo.cdiv(N, BLOCK)):
        offs_m = pid_m * BLOCK + pavo.arange(BLOCK)
        offs_n = pid_n * BLOCK + pavo.arange(0, BLOCK)
        total = pavo.zeros((BLOCK, BLOCK), dtype=pavo.f32)
        for step in range(pavo.cdiv(K, BLOCK)):
            # Both factors are masked along k.
            offs_k = step * BLOCK + pavo.arange(BLOCK)
            in_a = (offs_m[:, None] < M) & (offs_k[None, :] < K)
            in_b = (offs_k[:, None] < K) & (offs_n < N)[None, :]
            lhs = pavo.load(a[offs_m[:, None], offs_k[None, :]], mask=in_a, other=0.0)
            rhs = pavo.load(b[offs_k[:, None], offs_n[None, :]], mask=in_b, other=0.0)
            total = total + pavo.mma(lhs, rhs)
        inside = (offs_m[:, None] < M) & (offs_n[None, :] < N)
        pavo.store(c[offs_m[:, None], offs_n[None, :]], total.to(pavo.f16), mask=inside)
