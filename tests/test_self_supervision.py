"""The self-supervised losses, LARS and the objectives' steps, against their equations."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scenes import python

from glomkeras.errors import TrainingError
from glomkeras.objectives.cross_stain import cross_stain_error
from glomkeras.objectives.siamese import health, nt_xent, prediction_error
from glomkeras.recipes.loading import load_pretraining_recipe
from glomkeras.training.collapse import CollapseMonitor
from glomkeras.training.encoder import build_objective
from glomkeras.training.lars import Lars
from glomkeras.training.stepper import Stepper

VIEWS = np.random.default_rng(0).integers(0, 256, (2, 2, 32, 32, 3), np.uint8)


def vectors(seed, patches):
    return np.random.default_rng(seed).normal(size=(2 * patches, 5)).astype(np.float32)


def cosine(a, b):
    return a @ b / math.sqrt((a @ a) * (b @ b))


@given(st.integers(0, 99), st.integers(1, 5), st.floats(0.05, 1))
def test_nt_xent_equals_its_equation(seed, patches, temperature):
    z, count = vectors(seed, patches), 2 * patches

    def term(i):
        weights = {k: math.exp(cosine(z[i], z[k]) / temperature) for k in range(count) if k != i}
        return -math.log(weights[(i + patches) % count] / sum(weights.values()))

    expected = sum(map(term, range(count))) / count
    assert float(nt_xent(tf.constant(z), temperature)) == pytest.approx(expected, 1e-4, 1e-5)


@given(st.integers(0, 99), st.integers(1, 5))
def test_prediction_error_equals_its_equation_and_stops_the_gradient(seed, patches):
    w, z = vectors(seed, patches), vectors(seed + 1, patches)
    terms = [2 - 2 * cosine(w[i], z[(i + patches) % len(z)]) for i in range(len(z))]
    tensors = tf.constant(w), tf.constant(z)
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        error = prediction_error(*tensors)
    assert float(error) == pytest.approx(np.mean(terms), 1e-4)
    assert [it is None for it in tape.gradient(error, tensors)] == [False, True]


@given(st.integers(0, 99), st.sampled_from([0, 2]))
def test_cross_stain_error_equals_its_equation(seed, margin):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(2, 3, 3, 2)).astype(np.float32)
    dyes = random.uniform(0, 255, (2, 3 + 2 * margin, 3 + 2 * margin, 2)).astype(np.float32)
    true = dyes[:, margin : margin + 3, margin : margin + 3] / 255
    errors = (1 / (1 + np.exp(-logits)) - true) ** 2
    expected = errors[..., 0].mean() + errors[..., 1].mean()
    assert float(cross_stain_error(logits, dyes, margin)) == pytest.approx(expected, 1e-4)


@given(st.integers(0, 99))
def test_spread_equals_its_equation(seed):
    z = vectors(seed, 3)
    unit = z / np.linalg.norm(z, axis=1, keepdims=True)
    assert float(health(z)["spread"]) == pytest.approx(math.sqrt(unit.var(0).sum()), 1e-4)


def test_only_a_lasting_collapse_stops_a_run():
    monitor, dead = CollapseMonitor(), {"spread": float(health(tf.ones((4, 3)))["spread"])}
    for logs in [*[dead] * 49, {"spread": 0.5}, *[dead] * 49]:
        monitor(logs)
    with pytest.raises(TrainingError, match="collapsed.*same embedding"):
        monitor(dead)


def test_lars_equals_its_equation():
    random = np.random.default_rng(0)
    weights = [random.normal(size=(3, 2)), random.normal(size=2), np.zeros((2, 2))]
    variables = [keras.Variable(it, dtype="float32") for it in weights]
    lars, velocities = Lars(0.5, kernel_decay=0.1), [0, 0, 0]
    for _ in range(3):
        gradients = [random.normal(size=it.shape) for it in weights]
        lars.apply([tf.constant(it, tf.float32) for it in gradients], variables)
        for i, (weight, step) in enumerate(zip(weights, gradients, strict=True)):
            if weight.ndim == 2 and weight.any():
                step = step + 0.1 * weight
                step = step * 0.001 * np.linalg.norm(weight) / np.linalg.norm(step)
            velocities[i] = 0.9 * velocities[i] + 0.5 * step
            weights[i] = weight - velocities[i]
    for variable, expected in zip(variables, weights, strict=True):
        np.testing.assert_allclose(variable.numpy(), expected, atol=1e-6)


def stepper_for(method):
    recipe = load_pretraining_recipe(method, None, ["head.hidden=16", "head.output=8"])
    return Stepper(build_objective(recipe)[1], recipe.optimizer, tf.distribute.get_strategy())


def test_byol_s_target_follows_by_its_schedule():
    stepper = stepper_for("byol")
    byol = stepper.objective
    online, target = (it.trainable_variables[0] for it in (byol.online, byol.target))
    for progress, decay in [(0, 0.98), (0.5, 0.99), (1, 1)]:
        before = target.numpy()
        stepper.train(VIEWS, 1e-2, progress)
        expected = decay * before + (1 - decay) * online.numpy()
        np.testing.assert_allclose(target.numpy(), expected, atol=1e-6)


def test_hr_cs_co_leaves_its_decoders_alone_and_survives_saving(tmp_path):
    stepper = stepper_for("hr-cs-co")
    model = stepper.objective
    model.encoders.get_layer("dyes").unmixing.assign(np.eye(3)[:, :2])
    parts = (model.encoders, model.decoders)
    before = [part.get_weights() for part in parts]
    stepper.train(VIEWS, 1e-2)
    same = [
        all(map(np.array_equal, a, b.get_weights(), strict=True))
        for a, b in zip(before, parts, strict=True)
    ]
    assert same == [False, True]
    model.save(tmp_path / "a.keras")
    loaded = keras.saving.load_model(tmp_path / "a.keras", compile=False)
    np.testing.assert_allclose(loaded(VIEWS[0]), model(VIEWS[0]), rtol=1e-4)


TWO_DEVICES = """
import numpy as np, tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
import keras
from glomkeras.networks.build import build_head
from glomkeras.objectives.byol import Byol
from glomkeras.objectives.simclr import SimClr
from glomkeras.recipes.loading import load_pretraining_recipe
from glomkeras.training.devices import choose_strategy
from glomkeras.training.stepper import Stepper

views = np.random.default_rng(0).normal(size=(2, 6, 8)).astype(np.float32)
head = lambda: build_head(8, 16, 8, normalised=True)
lars = load_pretraining_recipe("simclr", "paper-simclr").optimizer
flat = lambda model: np.concatenate([np.ravel(it) for it in model.get_weights()])
for make in (lambda: SimClr(head(), head(), 0.1), lambda: Byol(head(), head(), head(), 0.9)):
    start, results = make().get_weights(), []
    for strategy in (tf.distribute.get_strategy(), choose_strategy()):
        with strategy.scope():
            objective = make()
        objective.set_weights(start)
        before = flat(objective)
        logs = Stepper(objective, lars, strategy).train(views, 0.1)
        results.append([*logs.values(), *(flat(objective) - before)])
    print(strategy.num_replicas_in_sync, np.abs(np.subtract(*results)).max())
"""


def test_two_devices_share_negatives_and_give_the_same_update_as_one():
    replicas, differences = np.loadtxt(python(TWO_DEVICES).splitlines(), unpack=True)
    assert replicas.tolist() == [2, 2]
    assert differences.max() < 1e-5
