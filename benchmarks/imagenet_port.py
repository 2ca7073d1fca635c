"""Check the ImageNet encoders against timm's outputs: `python imagenet_port.py PEER_PYTHON`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.networks.imagenet import imagenet_weights
from glomkeras.networks.resnet import resnet_features
from glomkeras.networks.weights import filled

IN_TIMM = """
import sys, numpy, timm, torch
network = timm.create_model(sys.argv[1], pretrained=True, features_only=True).eval()
images = torch.randn(2, 3, 75, 96)
features = network(images)[1:]
numpy.savez(sys.argv[2], *(it.detach().permute(0, 2, 3, 1) for it in [images, *features]))
"""


def check(name: str, peer_python: str) -> None:
    architecture = ARCHITECTURES[name]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "timm.npz")
        model = str(architecture.imagenet).removeprefix("timm/")
        subprocess.run([peer_python, "-c", IN_TIMM, model, file], check=True)
        images, *expected = np.load(file).values()
    inputs = keras.Input((None, None, 3))
    encoder = keras.Model(inputs, resnet_features(inputs, architecture.blocks))
    outputs = filled(encoder, imagenet_weights(architecture))(images)
    for ours, theirs in zip(outputs, expected[: len(outputs)], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
        print(f"{name} {theirs.shape}: largest difference {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    for name in ("compact", "resnet34"):
        check(name, sys.argv[1])
