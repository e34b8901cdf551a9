"""w += x.T @ dy, in place and in f32, from a file that has host code too."""

from pavo import In, InOut, Tag, bf16, cdiv, dims, ensures, f32, grid, kernel, load, store, tag

T, M, N = dims("T", "M", "N")


@kernel(warps=4)
def weight_gradient(x: In[bf16, T, M], dy: In[bf16, T, N], w: InOut[f32, M, N]):
    """The sum runs over the tokens."""
    tag(x, lambda t, m: Tag(m=m, t=t))
    tag(dy, lambda t, n: Tag(n=n, t=t))
    ensures(w, lambda m, n: [Tag(m=m, n=n, t=t) for t in range(T)])

    side, depth = 64, 16
    for i, j in grid(cdiv(M, side), cdiv(N, side)):
        place = w.tile((i * side, j * side), (side, side))
        acc = load(place)
        for t in range(0, T, depth):
            left = load(x.T.tile((i * side, t), (side, depth)))
            acc += left @ load(dy.tile((t, j * side), (depth, side)))
        store(place, acc)


def main():
    print(weight_gradient)


if __name__ == "__main__":
    main()
