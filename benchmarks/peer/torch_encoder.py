"""The compact encoder in PyTorch, from our weights, with its batch norms folded in."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from glomkeras.machine import has_native_bfloat16

DTYPE = torch.bfloat16 if has_native_bfloat16() else torch.float32


def standardise(pixels: torch.Tensor) -> torch.Tensor:
    mean, mean_square = (
        F.avg_pool2d(F.avg_pool2d(it, 16, ceil_mode=True), 5, 1, 2, count_include_pad=False)
        for it in (pixels, pixels.square())
    )
    gain = ((mean_square - mean.square()).relu() + 64).rsqrt()
    mean, gain = (
        F.interpolate(it, scale_factor=16, mode="bilinear")[
            ..., : pixels.shape[2], : pixels.shape[3]
        ]
        for it in (mean, gain)
    )
    return (pixels - mean) * gain


class TorchEncoder:
    def __init__(self, weights: Path) -> None:
        stored = {name: torch.from_numpy(array) for name, array in np.load(weights).items()}
        self.stored, self.layers = stored, {}
        for layer in {name.split("/")[0] for name, it in stored.items() if it.ndim == 4}:
            kernel, bias = stored[f"{layer}/kernel"], stored[f"{layer}/bias"]
            if f"{layer}/scale" in stored:
                gain = stored[f"{layer}/scale"] * (stored[f"{layer}/variance"] + 1e-5).rsqrt()
                kernel, bias = kernel * gain, bias - stored[f"{layer}/mean"] * gain
            kernel = kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            self.layers[layer] = kernel.to(DTYPE), bias.to(DTYPE)

    def conv(self, name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        kernel, bias = self.layers[name]
        return F.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

    def features(self, pixels: torch.Tensor) -> dict[int, torch.Tensor]:
        """By stride."""
        if "standardisation/mean" in self.stored:
            mean, spread = (self.stored[f"standardisation/{it}"] for it in ("mean", "deviation"))
            scaled = (pixels - mean[:, None, None]) / spread[:, None, None]
        else:
            scaled = standardise(pixels)
        x = F.max_pool2d(self.conv("conv1", scaled.to(DTYPE), 2).relu_(), 3, 2, 1)
        features = {}
        for stage in (1, 2, 3):
            for name, stride in [(f"layer{stage}.0", min(stage, 2)), (f"layer{stage}.1", 1)]:
                shortcut = self.conv(f"{name}.downsample.0", x, 2) if stride > 1 else x
                x = self.conv(f"{name}.conv1", x, stride).relu_()
                x = features[2 << stage] = self.conv(f"{name}.conv2", x).add_(shortcut).relu_()
        return features
