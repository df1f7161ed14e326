"""Which of several fitting nodes upstream's scan gives a pod.

It takes the first that fits from a moving cursor, in a list that it rebuilds from a Go map after each placement.
A map keeps its entries in a ring, and is read from a random point on it. So a node behind many full ones is picked
more often, which packs tighter than a uniform choice. The ring is shuffled, unless it has at most 8 entries.
"""

from functools import cache

import numpy as np

from toolkit.common.arrays import Ints
from toolkit.model.autoscaler.versions import Behaviour

SMALL_MAP = 8


def scatter(room: Ints, ring: Ints, pods: int, rng: np.random.Generator) -> Ints:
    """Where alike pods land if each starts anywhere on the ring and takes the first node with room.

    Returns how many pods each node took. As in linear probing, the order of arrival makes no difference,
    so the overflow from node to node is a running sum.
    """
    counts = np.maximum(room, 0)
    if counts.sum() <= pods:
        return counts
    taken = counts[ring]
    arrivals = np.bincount((rng.random(pods) * len(ring)).astype(np.int64), minlength=len(ring))
    surplus = (arrivals - taken).cumsum()
    lowest = np.minimum.accumulate(surplus)
    wrapped = lowest[-1] - surplus[-1]
    np.minimum(lowest, wrapped, out=lowest)
    # Wherever the surplus falls to a new low, that much room stays unused.
    taken += lowest
    taken[1:] -= lowest[:-1]
    taken[0] -= wrapped
    counts[ring] = taken
    return counts


@cache
def _small_map(count: int, offset: int, appended: bool, position: int) -> tuple[int, ...]:
    mapped = count - appended
    start = offset if offset < mapped else 0
    order = (*range(start, mapped), *range(start), *range(mapped, count))
    return order[position:] + order[:position]


class Scan:
    """Over the `most` nodes that one estimate may add, which follow the `existing` ones in upstream's list."""

    def __init__(self, existing: int, most: int, cursor: int, behaviour: Behaviour, rng: np.random.Generator) -> None:
        self._existing, self._wraps, self._rng = existing, behaviour.scan_cursor_wraps_at_once, rng
        self.cursor = cursor
        """Counted from the first added node. Upstream carries it from one group's estimate to the next."""
        self.appended = False
        """The newest node joined the list after it was last rebuilt, so it stands at the end."""
        # From a stream of its own, so that a limit which is never reached changes no random choice.
        self._ring = rng.spawn(1)[0].random(most).argsort()

    def place(self, room: Ints, pods: int) -> tuple[Ints, int]:
        """As `scatter`, and how many were placed in all. Consumes `room`."""
        count = len(room)
        total = int(np.add.reduce(np.maximum(room, 0, out=room)))
        if count > SMALL_MAP:
            self.cursor = 0
            if total <= pods:
                return room, total
            return scatter(room, self._ring.compress(self._ring < count), pods, self._rng), pods
        left = room.tolist()
        taken = [0] * count
        for offset in self._rng.integers(SMALL_MAP, size=min(pods, total)).tolist():
            position = max(0, (self._existing + self.cursor) % (self._existing + count) - self._existing)
            order, tried = _small_map(count, offset, self.appended, position), 0
            while not left[node := order[tried]]:
                tried += 1
            position = (position + tried) % count + 1
            self.cursor, self.appended = position % count if self._wraps else position, False
            left[node] -= 1
            taken[node] += 1
        return np.array(taken, np.int64), min(pods, total)
