"""Which two dyes a stain has, for the networks that look at each alone (HR-CS-CO)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from glomkeras.data.stains import HAEMATOXYLIN, PAS, density, dye_basis
from glomkeras.errors import DatasetError
from glomkeras.files import staged
from glomkeras.progress import log

_JONES = ((0.644, 0.717, 0.267), (0.093, 0.954, 0.283))
# Optical densities of haematoxylin and the second dye, as Nisar & Lampert (2024) use them.
_TABLE = {
    "pas": (HAEMATOXYLIN, PAS),
    "cd68": (HAEMATOXYLIN, (0.268, 0.570, 0.776)),
    "siriusred": (HAEMATOXYLIN, (0.339, 0.690, 0.639)),
    "jones": _JONES,
    "joneshe": _JONES,
}
_LEAST_DENSITY = 0.15  # below it a pixel is glass, and its colour is noise
_LEAST_ANGLE = np.radians(2)


@dataclass(frozen=True)
class Dyes:
    """A stain's make-up.

    Attributes:
        basis: as from `dye_basis`.
        unmixing: `[3, 2]`, from optical density to the amounts of haematoxylin and the residual.
    """

    basis: np.ndarray
    unmixing: np.ndarray


def find_dyes(stain: str, patches: np.ndarray) -> Dyes:
    """The table's dyes for this name, else those of the uint8 patches."""
    listed = _TABLE.get("".join(filter(str.isalnum, stain.casefold())))
    basis = dye_basis(*listed or _estimate(patches))
    origin = "the paper's table" if listed else "the images"
    log.info("Dyes from %s: haematoxylin %s, and %s.", origin, *basis[:2].round(3))
    # Jones has a third dye, silver, which belongs to the residual too.
    channels = [[1, 0], [0, 1], [0, listed is _JONES]]
    return Dyes(basis, np.linalg.inv(basis) @ channels)


def _estimate(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Macenko et al. (2009): the extreme directions in the plane that holds most densities."""
    pixels = density(patches).reshape(-1, 3)[:: patches.size // 1_500_000 + 1].astype(float)
    pixels = pixels[np.linalg.norm(pixels, axis=1) > _LEAST_DENSITY]
    if len(pixels):
        plane = np.linalg.eigh(pixels.T @ pixels).eigenvectors.T[:0:-1]
        plane[0] *= np.sign(plane[0].sum())
        angles = np.percentile(np.arctan2(pixels @ plane[1], pixels @ plane[0]), [1, 99])
        if np.ptp(angles) > _LEAST_ANGLE:
            dyes = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane
            # Haematoxylin is the bluer: it takes more of the red light.
            first = int((dyes[:, 0] - dyes[:, 2]).argmax())
            return dyes[first], dyes[1 - first]
    raise DatasetError("The images show under two dyes, so their stain cannot be separated.")


def draw_dyes(patches: np.ndarray, planes: np.ndarray, path: Path) -> None:
    """Some patches above their two grey planes, as the network gets them."""
    figure = Figure((1.5 * len(patches) + 0.5, 4.7), layout="constrained")
    rows = {"image": patches, "haematoxylin": planes[..., 0], "residual": planes[..., 1]}
    for panel, (name, row) in zip(figure.subplots(3), rows.items(), strict=True):
        panel.imshow(np.hstack(list(row)), "gray", vmin=0, vmax=255)
        panel.set(ylabel=name, xticks=[], yticks=[])
    with staged(path) as stage:
        figure.savefig(stage)
