"""Segment with the peer: `python peer_segment.py WEIGHTS.pt OUT_DIR SLIDE...`."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from monai.inferers import sliding_window_inference
from peer_common import MPP, build_unet, fastest_precision, normalise, read_slide
from torch.nn.utils.fusion import fuse_conv_bn_eval

SMALLEST_UM2, LEAST_CONFIDENCE = 2000, 0.75  # as glomkeras


def fold_batch_norm(module: torch.nn.Module) -> None:
    children = list(module.named_children())
    for (name, first), (next_name, second) in zip(children, children[1:], strict=False):
        if isinstance(first, torch.nn.Conv2d) and isinstance(second, torch.nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(first, second))
            setattr(module, next_name, torch.nn.Identity())
    for child in module.children():
        fold_batch_norm(child)


def confidence(probability: np.ndarray, contour: np.ndarray) -> float:
    x, y, width, height = cv2.boundingRect(contour)
    around = probability[y : y + height, x : x + width]
    return around[around > 0.5].mean()


def main(weights: Path, out: Path, slides: list[Path]) -> None:
    network = build_unet().eval()
    network.load_state_dict(torch.load(weights))
    fold_batch_norm(network)
    network.to(memory_format=torch.channels_last)

    def predict(window: torch.Tensor) -> torch.Tensor:
        """The fourth channel is the tissue mask: a window of glass skips the network."""
        if not window[:, 3].any():
            return torch.zeros_like(window[:, 3:])
        with fastest_precision():
            return network(normalise(window[:, :3])).float().sigmoid() * window[:, 3:]

    out.mkdir(parents=True, exist_ok=True)
    for path in slides:
        image, tissue, scale = read_slide(path)
        planes = torch.from_numpy(np.dstack([image, tissue])).permute(2, 0, 1)[None].float()
        with torch.no_grad():
            output = sliding_window_inference(planes, 512, 1, predict, 0.125, "gaussian")
        probability = output[0, 0].numpy()
        mask = (probability > 0.5).astype(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]},
                "properties": {"classification": {"name": "Glomerulus"}},
            }
            for contour in contours
            if cv2.contourArea(contour) * MPP**2 >= SMALLEST_UM2
            and confidence(probability, contour) >= LEAST_CONFIDENCE
            for ring in [((contour[:, 0] + 0.5) * scale).tolist()]
        ]
        collection = {"type": "FeatureCollection", "features": features}
        (out / f"{path.stem}.geojson").write_text(json.dumps(collection))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
