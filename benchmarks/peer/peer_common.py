"""What the peer's training and segmenting share: the scale, the reader and the network."""

from pathlib import Path

import cv2
import numpy as np
import openslide
import segmentation_models_pytorch as smp
import torch

MPP = 3.0
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1) * 255
STD = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1) * 255


def read_slide(path: Path) -> tuple[np.ndarray, np.ndarray, float]:
    """The slide at `MPP`, its tissue mask, and level-0 pixels per returned pixel."""
    slide = openslide.OpenSlide(path)
    scale = MPP / float(slide.properties["openslide.mpp-x"])
    size = tuple(round(side / scale) for side in slide.dimensions)
    level = slide.get_best_level_for_downsample(scale)
    rgba = np.asarray(slide.read_region((0, 0), level, slide.level_dimensions[level]))
    image = cv2.cvtColor(cv2.resize(rgba, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGBA2RGB)
    saturation = cv2.cvtColor(np.ascontiguousarray(image[::8, ::8]), cv2.COLOR_RGB2HSV)[..., 1]
    _, tissue = cv2.threshold(cv2.blur(saturation, (5, 5)), 0, 1, cv2.THRESH_OTSU)
    tissue = cv2.morphologyEx(tissue, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return image, cv2.resize(tissue, size, interpolation=cv2.INTER_NEAREST), scale


def build_unet() -> torch.nn.Module:
    return smp.Unet("resnet34", encoder_weights=None).to(memory_format=torch.channels_last)


def fastest_precision() -> torch.autocast:
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


def normalise(images: torch.Tensor) -> torch.Tensor:
    return ((images - MEAN) / STD).contiguous(memory_format=torch.channels_last)
