import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scenes import python

from glomkeras.objectives.segmentation import segmentation_losses


def random_planes(seed):
    random = np.random.default_rng(seed)
    shape = (2, 4, 3)
    return np.float32(
        [random.normal(0, 3, shape), random.random(shape), random.random(shape) < 0.6]
    )


@given(st.integers(0, 1000))
def test_losses_equal_their_equations(seed):
    logits, target, known = random_planes(seed)
    pixels = [
        (1 / (1 + math.exp(-z)), t)
        for z, t in zip(logits[known > 0], target[known > 0], strict=True)
    ]
    entropy = -sum(t * math.log(p) + (1 - t) * math.log(1 - p) for p, t in pixels) / len(pixels)
    dice = (2 * sum(p * t for p, t in pixels) + 1) / (sum(p + t for p, t in pixels) + 1)
    losses = segmentation_losses(logits, target, known)
    assert float(losses["cross_entropy"]) == pytest.approx(entropy, rel=1e-4)
    assert float(losses["dice"]) == pytest.approx(dice, rel=1e-4)


@pytest.mark.parametrize("any_known", [0, 1])
def test_unknown_pixels_carry_no_loss(any_known):
    logits, target, known = map(tf.constant, random_planes(0))
    known *= any_known
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = sum(segmentation_losses(logits, target, known).values())
    assert math.isfinite(loss)
    assert ((tape.gradient(loss, logits) != 0) == (known > 0)).numpy().all()


TWO_DEVICES = """
import sys, keras, numpy as np, tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
import glomkeras
from glomkeras.networks.build import build_network
from glomkeras.objectives.segmentation import Segmentation
from glomkeras.recipes.loading import load_recipe, load_translator_recipe
from glomkeras.training.devices import choose_strategy
from glomkeras.training.generators import build_cyclegan
from glomkeras.training.stepper import Stepper

random = np.random.default_rng(0)
images = random.integers(0, 256, (4, 64, 64, 3), np.uint8)
labels = random.integers(0, 256, (4, 64, 64, 2), np.uint8)
labels[:2, :40] = 0  # so that the replicas know different numbers of pixels
start = [it + random.uniform(0, 0.02, it.shape) for it in build_network("compact").get_weights()]
results = {}
for strategy in (tf.distribute.get_strategy(), choose_strategy()):
    with strategy.scope():
        objective = Segmentation(build_network("compact"), 1.0)
    objective.network.set_weights(start)
    stepper = Stepper(objective, load_recipe().optimizer, strategy)
    loss = stepper.train((images, labels), 1e-3)["loss"]
    flat = lambda arrays: np.concatenate([np.ravel(it) for it in arrays])
    replicas = strategy.num_replicas_in_sync
    results[f"loss{replicas}"] = loss
    results[f"update{replicas}"] = flat(objective.network.get_weights()) - flat(start)
    # Adam's update hides a gradient's scale. Its moments do not.
    results[f"moments{replicas}"] = flat(it.numpy() for it in objective.optimizer.variables[2:])
    recipe = load_translator_recipe(settings=["patches.size=64"], source="a", target="b")
    keras.utils.set_random_seed(0)
    with strategy.scope():
        gan = build_cyclegan(recipe)
    Stepper(gan, recipe.optimizer, strategy).train((images, images[::-1] // 2), 1e-3)
    results[f"gan{replicas}"] = flat(it.numpy() for it in gan.optimizer.variables[2:])
np.savez(sys.argv[1] + "/results.npz", **results)
run = glomkeras.train(sys.argv[2], sys.argv[1] + "/run", steps=2, init="random")
print(glomkeras.load_model(run).metadata["training"]["replicas"])
"""


def test_two_devices_give_the_same_update_as_one(tmp_path, dataset):
    assert python(TWO_DEVICES, tmp_path, dataset).split()[-1] == "2"
    results = np.load(tmp_path / "results.npz")
    for name, tolerance in [("loss", 1e-5), ("moments", 5e-3), ("update", 5e-3), ("gan", 5e-3)]:
        one, two = results[f"{name}1"], results[f"{name}2"]
        assert np.linalg.norm(one - two) < tolerance * np.linalg.norm(one), name
