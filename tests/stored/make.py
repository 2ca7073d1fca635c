"""Write what a release stores as one small archive: `python make.py format-N.tar.xz`.

Run it with the first release of each format version, and never replace an archive.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import glomkeras
from glomkeras.training import fit, trainer

initialise, save_checkpoint = trainer.Trainer.initialise, fit.save_checkpoint


def with_repeating_kernels(self, network, *arguments):
    """The encoder is frozen, so they stay as they are, and compress to almost nothing."""
    initialise(self, network, *arguments)
    for weight in network.non_trainable_weights:
        weight.assign(np.resize(weight.numpy().flat[:1009], weight.shape))


def copying(path, state, variables):
    save_checkpoint(path, state, variables)
    if state.step == 38:
        shutil.copytree("run", "unfinished")


trainer.Trainer.initialise = with_repeating_kernels
fit.CHECKPOINT_SECONDS, fit.save_checkpoint = 0, copying
with tarfile.open(sys.argv[1], "x:xz", preset=9) as archive, TemporaryDirectory() as folder:
    os.chdir(folder)
    picture = np.full((128, 160, 3), (200, 150, 215), np.uint8)
    picture[40:80, 60:100] = (90, 30, 90)
    cv2.imwrite("a.png", picture)
    Path("a.geojson").write_text(
        '[{"type": "Feature", "properties": {"classification": {"name": "Glomerulus"}}, "geometry":'
        '{"type": "Polygon", "coordinates": [[[60,40], [100,40], [100,80], [60,80], [60,40]]]}}]'
    )
    Path("dataset.csv").write_text("image,annotations,coverage,mpp\na.png,a.geojson,complete,4\n")
    Path("config.yaml").write_text(
        "format_version: 1\ninit: random\nfreeze_encoder: true\n"
        "budget: {steps: 40}\npatches: {size: 64, batch: 8}\n"
    )
    glomkeras.export(glomkeras.train("dataset.csv", "run", config="config.yaml"), "export")
    glomkeras.segment("a.png", "results", model="export", mpp=4)
    np.save("probability.npy", glomkeras.load_model("export").predict(picture[None, ..., ::-1]))
    # TensorBoard's files are named after the machine.
    archive.add(".", filter=lambda it: None if "tensorboard" in it.name else it)
