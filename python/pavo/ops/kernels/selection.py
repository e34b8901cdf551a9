"""What the programs of selected attention share: which keys a query sees, and the inverse of that.

T tokens are packed into B sequences. For each of H heads of keys, a token has chosen TOP blocks of
its sequence, and its G heads of queries see the keys of those blocks up to its own.

A block is cut into *pieces* of at most WIDTH keys, numbered through all the sequences. So a token
has a *part* for each piece of each of its blocks, which is unused if it sees none of those keys.
"""

import pavo as pv

from .bands import D, H

T, B, TOP = pv.dims("T", "B", "TOP")
WIDTH = 64
FLOOR = -1e38  # The maximum before any key. Being finite, it spares empty rows a special case.


@pv.inline
def tag_operands(q, k, v):
    pv.tag(q, lambda t, h, g, c: pv.Tag(query=t, head=h, member=g, c=c))
    pv.tag(k, lambda j, h, c: pv.Tag(key=j, head=h, c=c))
    pv.tag(v, lambda j, h, d: pv.Tag(key=j, head=h, d=d))


@pv.inline
def has_scores(tensor, with_gradient=False):
    """Each term of the tensor's sums has a whole score in it, and perhaps the score's gradient."""
    pv.ensures(tensor, lambda *_: [pv.Tag(c=c) for c in range(D)], inner=True)
    if with_gradient:
        pv.ensures(tensor, lambda *_: [pv.Tag(d=d) for d in range(D)], inner=True)


@pv.inline
def pieces_in(block):
    return pv.cdiv(block, WIDTH)


@pv.inline
def keys_of_piece(cu, b, number, piece, block):
    """The first key of a piece of the block with this number in sequence `b`, and its end."""
    start = cu[b] + number * block
    return start + piece * WIDTH, min(start + min((piece + 1) * WIDTH, block), cu[b + 1])


@pv.inline
def piece_number(cu, b, number, piece, block):
    return (cu[b] // block + b + number) * pieces_in(block) + piece


@pv.inline
def invert(chosen, cu, block, pad):
    """Lists each piece's tokens, in tiles of `pad`.

    Returns the sequences, the lists, a tile's keys, and the keys that the part at a position sees.
    """
    sequences, pieces = pv.offsets(cu, T), pieces_in(block)
    count, parts = sequences.tiles(block) * pieces, TOP * pieces

    def piece_of(h, t, part):
        b, number = sequences.find(t), chosen[h, t, part // pieces]
        start, _ = keys_of_piece(cu, b, number, part % pieces, block)
        own = piece_number(cu, b, number, part % pieces, block)
        return own if number >= 0 and start <= t else -1

    wanted = pv.scratch(pv.i32, (H, T, parts))
    pv.ensures(
        all(
            wanted[h, t, part] == piece_of(h, t, part)
            for h in range(H)
            for t in range(T)
            for part in range(parts)
        )
    )
    with pv.launch("number_pieces", warps=8):
        for head, item in pv.grid(H, pv.cdiv(T, 16)):
            token = 16 * item + pv.thread_id() // 16
            if token < T:
                for each in range(pv.thread_id() % 16, parts, 16):
                    wanted[head, token, each] = piece_of(head, token, each).to(pv.i32)

    lists = pv.group_by(wanted, count, pad=pad)

    def keys_of(h, tile):
        b, number = sequences.tile(lists.group[h, tile] // pieces, block)
        return keys_of_piece(cu, b, number, lists.group[h, tile] % pieces, block)

    def seen(h, r):
        t, part = lists.row[h, r], lists.column[h, r]
        number = chosen[h, t, part // pieces]
        start, stop = keys_of_piece(cu, sequences.find(t), number, part % pieces, block)
        return range(start, min(stop, t + 1))

    return sequences, lists, keys_of, seen
