"""The tasks that rotation and jigsaw set. Each makes its inputs and their answers from patches."""

from functools import cache
from itertools import permutations

import numpy as np

SIDE = 3  # tiles
_TILE_MEAN, _TILE_SPREAD = 128, 40  # grey levels
_LEAST_SPREAD = 4  # so that the noise of glass is not blown up

type Task = tuple[np.ndarray, np.ndarray]


def rotations(patches: np.ndarray, random: np.random.Generator) -> Task:
    """Patches, some of them mirrored first, and their quarter turns to the left.

    Nothing is resampled, which would leave marks that tell the angle.
    """
    mirrored, turns = random.integers([[2], [4]], size=(2, len(patches)))
    upright = np.where(mirrored[:, None, None, None], patches[:, :, ::-1], patches)
    return np.stack(list(map(np.rot90, upright, turns, strict=True))), turns


def jigsaws(
    patches: np.ndarray, random: np.random.Generator, orders: np.ndarray, tile_share: float
) -> Task:
    """Shuffled tiles `[batch, 9, side, side, 3]`, and which of the `orders` each patch's are in.

    A tile is cut at random from its cell, so that edges do not meet. Each of its channels gets the
    same mean and spread, so that colour does not show which tiles are neighbours.
    """
    cell = patches.shape[1] // SIDE
    side, answers = round(cell * tile_share), random.integers(len(orders), size=len(patches))
    corners = np.dstack(np.divmod(orders[answers], SIDE)) * cell
    corners += random.integers(cell - side + 1, size=corners.shape)
    tiles = np.array(
        [
            [patch[y : y + side, x : x + side] for y, x in own]
            for patch, own in zip(patches, corners, strict=True)
        ],
        np.float32,
    )
    tiles -= tiles.mean((2, 3), keepdims=True)
    tiles *= _TILE_SPREAD / np.maximum(tiles.std((2, 3), keepdims=True), _LEAST_SPREAD)
    return (tiles + _TILE_MEAN).round().clip(0, 255).astype(np.uint8), answers


@cache
def tile_orders(count: int) -> np.ndarray:
    """`[count, 9]`. Each has the largest mean Hamming distance from those before it.

    Of several such, it is the farthest from its nearest one.
    """
    places = np.array(list(permutations(range(SIDE**2))), np.int8).T.copy()
    total = np.zeros(places.shape[1], np.int32)
    nearest, chosen = np.full_like(total, SIDE**2), [0]
    while len(chosen) < count:
        distance = (places != places[:, chosen[-1], None]).sum(0, np.int8)
        total += distance
        nearest = np.minimum(nearest, distance)
        chosen.append(int(np.where(nearest, total * (SIDE**2 + 1) + nearest, 0).argmax()))
    return places.T[chosen].astype(int)
