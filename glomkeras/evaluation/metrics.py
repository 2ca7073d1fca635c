"""Scores of outlines against labels. Areas are exact, as if pixels were infinitely fine."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import shapely

from glomkeras.annotations.shapes import Area, touching_groups
from glomkeras.data.labels import Labels

_MATCHING_IOU = 0.5
_TOUCHING_UM = 1.0


@dataclass(frozen=True)
class Tally:
    """Sums from which every score follows. Add tallies to pool them."""

    true_um2: float = 0
    predicted_um2: float = 0
    shared_um2: float = 0
    true_objects: int = 0
    predicted_objects: int = 0
    matched_objects: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def scores(self) -> dict[str, float | None]:
        """A score is None where it would divide by zero. A bias of 0.1 means 10 % too much."""
        objects = self.true_objects + self.predicted_objects
        return {
            "pixel_f1": _ratio(2 * self.shared_um2, self.true_um2 + self.predicted_um2),
            "precision": _ratio(self.shared_um2, self.predicted_um2),
            "recall": _ratio(self.shared_um2, self.true_um2),
            "object_f1": _ratio(2 * self.matched_objects, objects),
            "count_bias": _ratio(self.predicted_objects - self.true_objects, self.true_objects),
            "area_bias": _ratio(self.predicted_um2 - self.true_um2, self.true_um2),
            "true_objects": self.true_objects,
            "predicted_objects": self.predicted_objects,
        }


@dataclass(frozen=True)
class Disagreement:
    """True and predicted objects that overlap each other, and the area that only one side has."""

    wrong_um2: float
    true: list[Area]
    predicted: list[Area]


def compare(
    predicted: Sequence[Area], labels: Labels, mpp: float
) -> tuple[Tally, list[Disagreement]]:
    """Objects are connected components, on both sides. Unknown areas are left out."""
    true = _components(labels.glomeruli, mpp)
    found = _components(predicted, mpp)
    counted = [True] * len(found)
    if labels.regions is not None:
        known = shapely.union_all(labels.regions + true)
        clipped = [area.intersection(known) for area in found]
        # An object that is mostly outside the regions may be a true one that nobody outlined.
        counted = [part.area > area.area / 2 for part, area in zip(clipped, found, strict=True)]
        found = clipped
    tally, disagreements = Tally(), []
    for group in touching_groups(true + found):
        ours = [i - len(true) for i in group if i >= len(true) and found[i - len(true)].area]
        theirs = [true[i] for i in group if i < len(true)]
        shared = {
            (i, j): found[i].intersection(it).area for i in ours for j, it in enumerate(theirs)
        }
        # Above one half, an object can match only one other.
        matched = {
            i
            for (i, j), area in shared.items()
            if area > _MATCHING_IOU * (found[i].area + theirs[j].area - area)
        }
        part = Tally(
            true_um2=sum(it.area for it in theirs) * mpp**2,
            predicted_um2=sum(found[i].area for i in ours) * mpp**2,
            shared_um2=sum(shared.values()) * mpp**2,
            true_objects=len(theirs),
            predicted_objects=sum(counted[i] or i in matched for i in ours),
            matched_objects=len(matched),
        )
        tally += part
        if (wrong_um2 := part.true_um2 + part.predicted_um2 - 2 * part.shared_um2) > 1:
            disagreements.append(Disagreement(wrong_um2, theirs, [found[i] for i in ours]))
    return tally, disagreements


def _components(areas: Sequence[Area], mpp: float) -> list[Area]:
    parts = [part for area in areas for part in shapely.get_parts(area) if part.area]
    groups = touching_groups(parts, _TOUCHING_UM / mpp)
    return [shapely.union_all([parts[index] for index in group]) for group in groups]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
