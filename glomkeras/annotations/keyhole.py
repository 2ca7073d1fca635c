"""Any area as one ring, for the formats that know no holes or parts."""

import numpy as np
import shapely

from glomkeras.annotations.shapes import Area


def keyhole(area: Area) -> np.ndarray:
    """Points `[n, 2]`. Each further ring hangs from the first by a cut that has no width."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area)))
    first, *others = (shapely.get_coordinates(ring)[:-1] for ring in rings)
    if not others:
        return first
    tree, detours = shapely.STRtree(shapely.points(first)), []
    for ring in others:
        pairs, distances = tree.query_nearest(shapely.points(ring), return_distance=True)
        start, anchor = pairs[:, distances.argmin()]
        ring = np.roll(ring, -start, 0)
        detours.append((anchor, np.vstack([first[anchor], ring, ring[0]])))
    places = np.concatenate([np.full(len(points), anchor) for anchor, points in detours])
    return np.insert(first, places, np.vstack([points for _, points in detours]), 0)
