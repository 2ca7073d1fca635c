"""`python classify_in_torch.py WEIGHTS.npz SIZE FOLDER OUT.csv CLASS...`"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch_encoder import TorchEncoder

weights, size, folder, out, *classes = sys.argv[1:]
encoder = TorchEncoder(Path(weights))
kernel, bias = (encoder.stored[f"class_logits/{it}"] for it in ("kernel", "bias"))
paths = sorted(str(it) for it in Path(folder).rglob("*") if it.is_file())


def read(batch: list[str]) -> tuple[list[str], torch.Tensor]:
    pictures = (
        Image.open(it).convert("RGB").resize([int(size)] * 2, Image.BILINEAR) for it in batch
    )
    return batch, torch.from_numpy(np.stack(list(pictures)))


with Path(out).open("w") as file, torch.inference_mode():
    table = csv.writer(file)
    table.writerow(["image", "label", *classes])
    for batch, images in torch.utils.data.DataLoader(paths, 16, collate_fn=read):
        pooled = encoder.features(images.permute(0, 3, 1, 2).float())[16].float().mean((2, 3))
        for path, it in zip(batch, (pooled @ kernel + bias).softmax(1), strict=True):
            table.writerow([path, classes[it.argmax()], *it.tolist()])
