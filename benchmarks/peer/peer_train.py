"""Train the peer: `python peer_train.py DATASET.csv WEIGHTS.pt MINUTES [SEED]`."""

import csv
import json
import math
import sys
import time
from pathlib import Path

STARTED = time.monotonic()

import albumentations as A
import cv2
import numpy as np
import segmentation_models_pytorch as smp
import timm
import torch
from peer_common import build_unet, fastest_precision, normalise, read_slide

PATCH, BATCH, RATE = 160, 8, 1e-3


def load_training_slides(manifest: Path) -> list[tuple[np.ndarray, ...]]:
    """For each train row: image, mask, glomerulus pixels and tissue pixels."""
    slides = []
    for row in csv.DictReader(manifest.read_text().splitlines()):
        if row["split"] != "train":
            continue
        image, tissue, scale = read_slide(manifest.parent / row["image"])
        mask = np.zeros_like(tissue)
        for feature in json.loads((manifest.parent / row["annotations"]).read_text())["features"]:
            ring = np.array(feature["geometry"]["coordinates"][0]) / scale - 0.5
            cv2.fillPoly(mask, [np.round(ring * 16).astype(np.int32)], 1, shift=4)
        places = [np.argwhere(where[::4, ::4]) * 4 for where in (mask, tissue)]
        slides.append((image, mask, *places))
    return slides


def main(manifest: Path, weights: Path, minutes: float, seed: int) -> None:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    slides = load_training_slides(manifest)
    colour = A.Compose(
        [A.ColorJitter(0.2, 0.25, 0.3, 0.06, p=0.8), A.GaussianBlur(sigma_limit=(0.3, 1), p=0.2)],
        seed=seed,
    )

    def draw(on_glomerulus: bool) -> tuple[np.ndarray, np.ndarray]:
        image, mask, glomeruli, tissue = slides[rng.integers(len(slides))]
        places = glomeruli if on_glomerulus else tissue
        y, x = places[rng.integers(len(places))] + rng.uniform(-PATCH / 3, PATCH / 3, 2)
        warp = cv2.getRotationMatrix2D((x, y), rng.uniform(0, 360), rng.uniform(0.75, 1.3))
        warp[:, 2] += PATCH / 2 - np.array([x, y])
        flip = rng.choice([1, -1])
        patch, target = (
            cv2.warpAffine(plane, warp, (PATCH, PATCH), borderMode=cv2.BORDER_REFLECT)[::flip]
            for plane in (image, mask)
        )
        return colour(image=patch.copy())["image"], target

    network = build_unet()
    imagenet = timm.create_model("resnet34.a1_in1k", pretrained=True, num_classes=0)
    network.encoder.load_state_dict(imagenet.state_dict())
    optimiser = torch.optim.AdamW(network.parameters(), RATE, fused=True)
    dice = smp.losses.DiceLoss("binary")
    began, steps = time.monotonic(), 0
    while (done := (time.monotonic() - began) / (STARTED + minutes * 60 - began)) < 1:
        optimiser.param_groups[0]["lr"] = RATE * min(
            done / 0.03, 0.5 + math.cos(math.pi * done) / 2
        )
        patches, targets = zip(*(draw(i % 2 == 0) for i in range(BATCH)), strict=True)
        target = torch.from_numpy(np.stack(targets))[:, None].float()
        with fastest_precision():
            logits = network(normalise(torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2)))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), target)
        optimiser.zero_grad()
        (loss + dice(logits.float(), target)).backward()
        optimiser.step()
        steps += 1
    torch.save(network.state_dict(), weights)
    print(f"{steps} steps")


if __name__ == "__main__":
    seed = int(sys.argv[4]) if len(sys.argv) > 4 else 0
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), seed)
