import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glomkeras.errors import ModelError
from glomkeras.networks.build import build_encoder, build_network
from glomkeras.networks.convolution import Convolution
from glomkeras.networks.weights import assign_weights, named_weights
from glomkeras.networks.winograd import winograd_conv2d
from glomkeras.objectives.segmentation import Segmentation

RANDOM = np.random.default_rng(0)


def test_the_paper_s_unet():
    network = build_network("unet")
    assert network(np.zeros((1, 508, 508, 3), np.uint8)).shape == (1, 324, 324, 1)
    # Ronneberger et al.'s layers, for three channels in and two classes out.
    widths = [64, 128, 256, 512, 1024]
    down = sum(9 * a * b + 9 * b * b + 2 * b for a, b in zip([3, *widths], widths, strict=False))
    up = sum(4 * 2 * b * b + 9 * 2 * b * b + 9 * b * b + 3 * b for b in widths[:-1])
    assert sum(it.numpy().size for it in network.trainable_weights) == down + up + 64 * 2 + 2


def test_resnet34_has_timm_s_weights_and_can_segment():
    encoder = build_encoder("resnet34")
    assert sum(it.numpy().size for it in encoder.trainable_weights) == 21_284_672
    network = build_network("resnet34")
    assert named_weights(encoder).keys() < named_weights(network).keys()
    assert network(np.zeros((2, 50, 81, 3), np.uint8)).shape == (2, 50, 81, 1)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("stride", "width"), [(1, 10), (2, 10), (1, 2)])
def test_convolution_equals_keras_s_separate_layers(training, stride, width):
    inputs = RANDOM.normal(size=(4, 12, width, 3)).astype(np.float32)
    shortcut = RANDOM.normal(size=(4, 12 // stride, width // stride, 5)).astype(np.float32)
    ours = Convolution(5, 3, stride)
    ours.build(inputs.shape)
    kernel, bias, scale, mean, variance = (RANDOM.uniform(0.5, 1, it.shape) for it in ours.weights)
    ours.set_weights([kernel, bias, scale, mean, variance])
    theirs = keras.Sequential(
        [
            keras.Input(inputs.shape[1:]),
            keras.layers.ZeroPadding2D(1),
            keras.layers.Conv2D(5, 3, stride, use_bias=False),
            keras.layers.BatchNormalization(epsilon=1e-5, momentum=0.9),
        ]
    )
    theirs.set_weights([kernel, scale, bias, mean, variance])
    expected = np.maximum(theirs(inputs, training=training) + shortcut, 0)
    np.testing.assert_allclose(ours(inputs, shortcut, training=training), expected, atol=1e-4)
    np.testing.assert_allclose(ours.get_weights()[3:], theirs.get_weights()[3:], rtol=0.01)


@settings(max_examples=10)
@given(st.integers(1, 3), st.integers(1, 13), st.integers(1, 13))
def test_winograd_s_convolution_is_the_plain_sum(batch, height, width):
    inputs = RANDOM.normal(size=(batch, height, width, 3)).astype(np.float32)
    kernel = RANDOM.normal(size=(3, 3, 3, 2)).astype(np.float32)
    padded = np.pad(inputs, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = sum(
        padded[:, y : y + height, x : x + width] @ kernel[y, x] for y, x in np.ndindex(3, 3)
    )
    np.testing.assert_allclose(winograd_conv2d(inputs, kernel), expected, atol=1e-4)


@pytest.mark.parametrize(("name", "side"), [("compact-hr", 50), ("unet", 188)])
def test_models_survive_keras_saving(tmp_path, name, side):
    model = Segmentation(build_network(name), dice_weight=0.5)
    model.set_weights([it + RANDOM.uniform(0, 0.002, it.shape) for it in model.get_weights()])
    images = RANDOM.integers(0, 256, (1, side, side, 3), np.uint8)
    model.save(tmp_path / "a.keras")
    loaded = keras.saving.load_model(tmp_path / "a.keras")
    assert loaded.dice_weight == 0.5
    np.testing.assert_allclose(loaded(images), model(images), rtol=1e-4)


def test_every_weight_has_its_own_name_and_must_fit():
    network = build_network("compact")
    assert len(named_weights(network)) == len(network.weights)
    with pytest.raises(ModelError, match="conv1/kernel"):
        assign_weights(network, {"conv1/kernel": np.zeros((3, 3, 3, 64))})


def test_the_grey_network_is_the_compact_one_on_brightness():
    grey, colour = build_network("compact-grey"), build_network("compact")
    grey.set_weights([it + RANDOM.uniform(0, 0.002, it.shape) for it in grey.get_weights()])
    colour.set_weights(grey.get_weights())
    images = RANDOM.integers(0, 256, (2, 32, 32, 3), np.uint8)
    brightness = np.rint(images @ [0.299, 0.587, 0.114])[..., None].repeat(3, -1)
    expected = colour(brightness.astype(np.uint8)).numpy()
    np.testing.assert_allclose(grey(images), expected, atol=0.02 * expected.std())
