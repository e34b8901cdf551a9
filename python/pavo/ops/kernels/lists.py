"""What the key-major launches share: streaming a tile's queries, and the parts that they leave.

An item keeps one piece of keys, for one head of queries. Each step gathers the next tokens of the
tile, ROWS for each warpgroup. A part's result is stored at its position in the lists.
"""

import pavo as pv

from .bands import ROWS, D, F
from .selection import WIDTH, T

COPIES = 2 if D < 256 else 1  # The warpgroups that multiply.
HEIGHT = COPIES * ROWS


@pv.inline
def piece_ring(stages):
    keys, values = [pv.shared(F, (WIDTH, D), swizzle=128) for _ in (0, 1)]
    return pv.pipe(stages, keys=keys, values=values)


@pv.inline
def send_piece(ring, k, v, start, stop):
    slot, j = ring.acquire(), start + pv.arange(WIDTH)[:, None]
    for target, source in ((slot.keys, k), (slot.values, v)):
        gather(target, source, j, j < stop)
    ring.commit()


@pv.inline
def gather(target, source, rows, mask):
    """In panels of 64 columns, so that a thread has half as many rows to keep."""
    width = min(target.shape[1], 64)
    for first in pv.static_range(0, target.shape[1], width):
        panel = target.tile((0, first), (len(target), width))
        pv.copy_async(panel, source[rows, first + pv.arange(width)[None, :]], mask=mask)


@pv.inline
def tokens_at(lists, h, tile, pad, offsets):
    """The tokens at these offsets in the tile, or -1 past its end."""
    is_used = offsets < lists.size[h, tile]
    return pv.load(lists.row[h, tile * pad + offsets], mask=is_used, other=-1), is_used


@pv.inline
def own_steps(size, copy):
    """The steps in which a warpgroup has a token, and all the steps."""
    return pv.cdiv(size - ROWS * copy, HEIGHT), pv.cdiv(size, HEIGHT)


@pv.inline
def is_used(lists, pad, h, r):
    return r % pad < lists.size[h, r // pad]


@pv.inline
def declare_parts(lists, pad, seen, parts, own, term):
    """`parts[h, g, r, ...]` is a sum over the keys j that the part at position r sees.

    `own(t, h, g, ...)` has its fields, and `term(t, h, g, j, ...)` a term's.
    """

    def fields(h, g, r, *rest):
        return own(lists.row[h, r], h, g, *rest) if is_used(lists, pad, h, r) else pv.garbage

    def terms(h, g, r, *rest):
        t = lists.row[h, r]
        return [term(t, h, g, j, *rest) for j in seen(h, r) if is_used(lists, pad, h, r)]

    pv.writes(parts, lambda h, g, r, *_: r % pad // ROWS * ROWS < lists.size[h, r // pad])
    pv.tag(parts, lambda h, g, r, *_: pv.Tag(part=lists.column[h, r]))
    pv.ensures(parts, fields)
    pv.ensures(parts, terms)


@pv.inline
def places_of(lists, h, tokens, part):
    """Where the parts' results are, or -1."""
    is_there = (tokens < T) & (part < lists.place.shape[2])
    return pv.load(lists.place[h, tokens, part], mask=is_there, other=-1)


@pv.inline
def add_parts(parts, lists, h, tokens, weigh):
    """The sum of some tokens' used parts, each times `weigh(place)`."""
    acc, columns = pv.zeros((len(tokens), D)), pv.arange(D)[None, :]
    for first in range(0, lists.place.shape[2], 8):
        for part in [first + each for each in pv.static_range(8)]:
            place = places_of(lists, h, tokens, part)
            acc += weigh(place) * pv.load(parts[place, columns], mask=place >= 0)
    return acc


@pv.inline
def over_parts(lists, h, t, tag):
    return [tag(part) for part in range(lists.place.shape[2]) if lists.place[h, t, part] >= 0]
