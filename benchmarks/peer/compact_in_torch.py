"""Our pipeline and weights with PyTorch as the runtime, to tell design from runtime.

`python compact_in_torch.py WEIGHTS.npz OUT_DIR SLIDE...`
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F
from torch_encoder import TorchEncoder

import glomkeras
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.serving.model import Model


def enlarge(coarse: torch.Tensor, factor: int, like: torch.Tensor) -> torch.Tensor:
    """As `glomkeras.networks.layers.Enlarge`: each value lies on the first pixel of its cell."""
    size = [side * factor + 1 for side in coarse.shape[2:]]
    padded = F.pad(coarse, (0, 1, 0, 1), "replicate")
    fine = F.interpolate(padded, size, mode="bilinear", align_corners=True)
    return fine[..., : like.shape[2], : like.shape[3]]


class TorchCompact(Model):
    def __init__(self, weights: Path) -> None:
        super().__init__(glomkeras.load_model().folder)
        self.encoder = TorchEncoder(weights)
        self.conv = self.encoder.conv

    @torch.inference_mode()
    def predict(self, images: np.ndarray) -> np.ndarray:
        pixels = torch.tensor(images).permute(0, 3, 1, 2).float()
        seen = pixels
        if ARCHITECTURES[self.metadata["network"]].grey:
            luma = torch.tensor([0.2989, 0.587, 0.114])[:, None, None]
            seen = (pixels * luma).sum(1, keepdim=True).expand_as(pixels)
        features = self.encoder.features(seen)
        x = self.conv("lateral16", features[16]).relu_()
        for stride in (8, 4):
            lateral = self.conv(f"lateral{stride}", features[stride])
            x = self.conv(f"smooth{stride}", lateral.add_(enlarge(x, 2, lateral)).relu_()).relu_()
        logits = self.conv("logit", x).float() * 4 - 2
        return enlarge(logits, 4, pixels).sigmoid()[:, 0].numpy()


if __name__ == "__main__":
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # PyTorch needs no tile cut into overlapping halves
    glomkeras.segment(sys.argv[3:], sys.argv[2], model=TorchCompact(Path(sys.argv[1])))
