"""ImageNet weights for the ResNet encoders. This download is the only use of the network."""

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.utils import logging as hub_logging
from safetensors.numpy import load_file

from glomkeras.errors import ModelError
from glomkeras.networks.catalogue import DYE_PREFIXES, Architecture

MEAN, SPREAD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # of its pixels
_REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet34.tv_in1k": "1b7b21cca82ff974d341713f777bf740c2db38c4",
}
_NORM_NAMES = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


def imagenet_weights(architecture: Architecture) -> dict[str, np.ndarray]:
    """The encoder's weights, by `layer/weight` name. Downloaded once, then cached."""
    repository = architecture.imagenet or ""
    revision = _REVISIONS[repository]
    hub_logging.set_verbosity_error()
    try:
        timm = load_file(hf_hub_download(repository, "model.safetensors", revision=revision))
    except Exception as error:  # the hub, its HTTP client and the disk each have their own kinds
        raise ModelError(
            f"The ImageNet weights ({repository}) could not be downloaded from huggingface.co "
            f"({type(error).__name__}). `--init shipped` and `--init random` need no download."
        ) from error
    weights, cut = {}, f"layer{len(architecture.blocks) + 1}"
    for key, kernel in timm.items():
        if kernel.ndim == 4 and not key.startswith(cut):
            layer = key.removesuffix(".weight")
            norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
            weights[f"{layer}/kernel"] = kernel.transpose(2, 3, 1, 0)
            weights |= {
                f"{layer}/{ours}": timm[f"{norm}.{its}"] for ours, its in _NORM_NAMES.items()
            }
    if not architecture.by_dye:
        return weights
    # For two encoders of one grey channel each.
    weights["conv1/kernel"] = weights["conv1/kernel"].sum(2, keepdims=True)
    return {prefix + name: it for prefix in DYE_PREFIXES for name, it in weights.items()}
