"""Views a second in lightly: `python lightly_views.py RECIPE_JSON SLIDE STEPS WORKERS`."""

import copy
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from lightly.loss import NegativeCosineSimilarity, NTXentLoss
from lightly.models.modules import BYOLPredictionHead, BYOLProjectionHead, SimCLRProjectionHead
from lightly.models.utils import update_momentum
from lightly.transforms import SimCLRTransform
from peer_common import fastest_precision, read_slide
from PIL import Image

WARM_UP = 20


class Views(torch.utils.data.Dataset):
    """The patches are cut beforehand, which is to the peer's advantage."""

    def __init__(self, slide: Path, recipe: dict) -> None:
        image, tissue, _ = read_slide(slide)
        size, views = recipe["patches"]["size"], recipe["views"]
        corners = np.random.default_rng(0).choice(np.argwhere(tissue[:-size, :-size]), 2000)
        self.patches = [Image.fromarray(image[y : y + size, x : x + size]) for y, x in corners]
        jitter = dict(
            zip(("cj_bright", "cj_contrast", "cj_sat", "cj_hue"), views["jitter"], strict=True)
        )
        self.transform = SimCLRTransform(
            size,
            min_scale=views["least_crop"],
            random_gray_scale=views["grey"],
            sigmas=(0.1, views["blur"]),
            vf_prob=0.5,
            **jitter,
        )

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        return self.transform(self.patches[index % len(self.patches)])


def main(recipe: dict, slide: Path, steps: int, workers: int) -> None:
    hidden, output, batch = *recipe["head"].values(), recipe["patches"]["batch"]
    byol = recipe["method"] == "byol"
    encoder = list(torchvision.models.resnet18().children())[:7]
    head = (
        BYOLProjectionHead(256, hidden, output)
        if byol
        else SimCLRProjectionHead(256, hidden, output, batch_norm=False)
    )
    online = torch.nn.Sequential(*encoder, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), head)
    online.to(memory_format=torch.channels_last)
    target = copy.deepcopy(online).requires_grad_(False)
    predictor = BYOLPredictionHead(output, hidden, output)
    optimiser = torch.optim.AdamW([*online.parameters(), *predictor.parameters()], fused=True)
    loader = torch.utils.data.DataLoader(Views(slide, recipe), batch, num_workers=workers)
    for step, pair in zip(range(WARM_UP + steps), loader, strict=False):
        if step == WARM_UP:
            began = time.perf_counter()
        views = torch.cat(pair).contiguous(memory_format=torch.channels_last)
        with fastest_precision():
            if byol:
                update_momentum(online, target, recipe["target_decay"])
                loss = NegativeCosineSimilarity()(
                    predictor(online(views)), target(views).roll(batch, 0)
                )
            else:
                loss = NTXentLoss(recipe["temperature"])(*online(views).float().chunk(2))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(2 * batch * steps / (time.perf_counter() - began))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
