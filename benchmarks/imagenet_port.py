"""Check the ImageNet encoder against timm's outputs: `python imagenet_port.py PEER_PYTHON`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

from glomkeras.networks.imagenet import REPOSITORY, imagenet_weights
from glomkeras.networks.resnet import resnet_features
from glomkeras.networks.weights import assign_weights

IN_TIMM = """
import sys, numpy, timm, torch
network = timm.create_model(sys.argv[1], pretrained=True, features_only=True).eval()
images = torch.randn(2, 3, 75, 96)
features = network(images)[1:4]
numpy.savez(sys.argv[2], *(it.detach().permute(0, 2, 3, 1) for it in [images, *features]))
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "timm.npz")
        name = REPOSITORY.removeprefix("timm/")
        subprocess.run([sys.argv[1], "-c", IN_TIMM, name, file], check=True)
        images, *expected = np.load(file).values()
    inputs = keras.Input((None, None, 3))
    encoder = keras.Model(inputs, resnet_features(inputs))
    assign_weights(encoder, imagenet_weights())
    for ours, theirs in zip(encoder(images), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
        print(f"{theirs.shape}: largest difference {np.abs(ours - theirs).max():.1e}")
