import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from glomkeras.networks.catalogue import TRANSLATORS
from glomkeras.networks.colour_match import match_colours
from glomkeras.networks.gan import build_generator, signed, translate_pixels
from glomkeras.networks.glass import keep_glass
from glomkeras.networks.instance_norm import InstanceNorm, fix_statistics
from glomkeras.objectives.cyclegan import CycleGan, structure
from glomkeras.objectives.image_pool import ImagePool
from glomkeras.recipes.loading import load_translator_recipe
from glomkeras.training.schedule import learning_rate
from glomkeras.training.stepper import Stepper

PAPER = load_translator_recipe("paper-cyclegan", source="PAS", target="Jones")


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)


def slow_structure(first, second):
    floor, correlations = (4 / 127.5) ** 2, []
    for a, b in zip(first.mean(-1), second.mean(-1), strict=True):
        for y in range(0, len(a) - 7, 4):
            for x in range(0, len(a) - 7, 4):
                windows = [it[y : y + 8, x : x + 8].ravel() for it in (a, b)]
                (aa, ab), (_, bb) = np.cov(windows, bias=True) + floor
                correlations.append(ab / np.sqrt(aa * bb))
    return np.mean(correlations)


@given(st.integers(0, 1000), st.floats(-1, 1))
def test_structure_equals_its_equation(seed, likeness):
    first, other = signed(noise(seed, 2, 2, 16, 16)).numpy()
    second = np.float32(likeness * first + 0.3 * other)
    assert float(structure(first, second)) == pytest.approx(slow_structure(first, second), abs=1e-4)


def test_structure_tells_recolouring_from_inverting_and_moving():
    image = signed(noise(0, 2, 32, 32)).numpy()
    assert structure(image, 0.5 * image[..., ::-1] + 0.2) > 0.99
    assert structure(image, -image) < -0.9
    assert abs(structure(image, np.roll(image, 3, 1))) < 0.1


def test_losses_equal_their_equations_and_each_side_descends_its_own():
    keras.utils.set_random_seed(0)
    networks = [
        keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Dense(width, use_bias=False)])
        for width in (3, 3, 1, 1)
    ]
    batch = noise(0, 2, 3, 8, 8)
    a, b = batch / 127.5 - 1

    def losses(to_b, to_a, judge_a, judge_b):
        generators = discriminators = 0
        for real, wanted, there, back, judge in [
            (a, b, to_b, to_a, judge_b),
            (b, a, to_a, to_b, judge_a),
        ]:
            fake = real @ there
            generators += (
                np.mean((fake @ judge - 1) ** 2)
                + 0.5 * 10 * np.abs(fake @ back - real).mean()
                + 0.5 * 5 * np.abs(wanted @ there - wanted).mean()
                + 2 * (1 - slow_structure(real, fake))
            )
            discriminators += (
                np.mean((wanted @ judge - 1) ** 2) + np.mean((fake @ judge) ** 2)
            ) / 2
        return generators, discriminators

    kernels = [np.float64(it.get_weights()[0]) for it in networks]
    objective = CycleGan(*networks, 10, 5, 2, 0.5, pool=50, side=8)
    stepper = Stepper(objective, PAPER.optimizer, tf.distribute.get_strategy())
    logs = stepper.train(batch, 1e-3, progress=0.6)
    assert (logs["loss"], logs["discriminator_loss"]) == pytest.approx(losses(*kernels), rel=1e-4)
    # After one step, Adam's first moment is (1 - 0.5) × the gradient.
    moments = [it.numpy() for it in objective.optimizer.variables if "momentum" in it.name]
    for index, (kernel, moment) in enumerate(zip(kernels, moments, strict=True)):
        before = losses(*kernels)[index // 2]
        kernel[0, 0] += 1e-6
        slope = (losses(*kernels)[index // 2] - before) / 1e-6
        assert moment[0, 0] == pytest.approx(slope / 2, rel=0.01)


def test_the_pool_fills_and_then_gives_an_older_image_half_of_the_time():
    pool = ImagePool(10, 1)
    step = tf.function(pool.__call__, autograph=False)
    fresh = np.arange(1, 601, dtype=np.float32)
    batches = fresh.repeat(3).reshape(-1, 4, 1, 1, 3)
    given_back = np.concatenate([step(it) for it in batches])[:, 0, 0, 0]
    assert (given_back[:10] == fresh[:10]).all()
    assert ((given_back >= 1) & (given_back <= fresh)).all()
    assert (given_back < fresh).mean() == pytest.approx(0.5, abs=0.06)
    assert pool.images.numpy().min() > 400


@pytest.mark.parametrize("batch", [4, 8])
def test_a_full_pool_neither_loses_nor_doubles_an_image(batch):
    pool = ImagePool(6, 1)
    step = tf.function(pool.__call__, autograph=False)
    batches = np.arange(1, 401, dtype=np.float32).repeat(3).reshape(-1, batch, 1, 1, 3)
    step(batches[0]), step(batches[1])
    for fresh in batches[2:]:
        before = np.concatenate([pool.images.numpy(), fresh])
        after = np.concatenate([step(fresh), pool.images.numpy()])
        assert sorted(after.flat) == sorted(before.flat)


def test_the_paper_s_rate_is_level_for_half_of_the_run():
    rates = [learning_rate(PAPER.optimizer, it) for it in (0, 0.5, 0.75, 1)]
    assert rates == pytest.approx([2e-4, 2e-4, 1e-4, 0])


def test_instance_norm_is_by_image_in_training_and_by_the_average_image_after():
    inputs = keras.Input((None, None, 3))
    network = keras.Model(inputs, InstanceNorm()(inputs))
    images = np.float32(noise(0, 4, 6, 6) * np.arange(1, 5).reshape(4, 1, 1, 1))
    mean, variance = images.mean((1, 2), keepdims=True), images.var((1, 2), keepdims=True)
    np.testing.assert_allclose(
        network(images, training=True), (images - mean) / variance**0.5, atol=1e-4
    )
    fix_statistics(network, np.split(images, 2))
    expected = (images - mean.mean(0)) / variance.mean(0) ** 0.5
    np.testing.assert_allclose(network(images), expected, atol=1e-4)


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_generator_sees_no_further_than_its_context(name):
    generator, context = build_generator(name, ""), TRANSLATORS[name].context
    random = np.random.default_rng(0)
    generator.set_weights([it + random.normal(0, 0.03, it.shape) for it in generator.get_weights()])
    images = noise(0, 2, 21, 2 * context + 53)
    images[:, :, 20:70] = 230
    fix_statistics(generator, [signed(images[:, :16, :48])])
    whole = translate_pixels(generator, images).numpy().astype(int)
    assert whole.shape == images.shape and np.abs(whole - images).mean() > 1
    part = translate_pixels(generator, images[:, :, 32:]).numpy()
    assert np.abs(whole[:, :, 32 + context :] - part[:, :, context:]).max() <= 1


def test_matched_colours_have_the_wanted_mean_and_covariance_whatever_the_glass():
    patches = noise(0, 8, 32, 32) // 2
    wanted = np.uint8(noise(1, 8, 32, 32) @ [[0.3, 0.2, 0], [0, 0.4, 0.1], [0.1, 0, 0.5]] + 30)
    layer = keras.layers.Conv2D(3, 1)
    layer.build(patches.shape)
    match_colours(layer, np.concatenate([patches, np.full_like(patches, 240)]), wanted)
    got, expected = (np.reshape(it, (-1, 3)).T for it in (layer(signed(patches)), signed(wanted)))
    np.testing.assert_allclose(got.mean(1), expected.mean(1), atol=1e-4)
    np.testing.assert_allclose(np.cov(got), np.cov(expected), atol=1e-3)


def test_glass_is_kept_right_up_to_the_tissue():
    image = np.float32(noise(0, 1, 48, 48) // 2 + 60)
    image[:, :, :22] = (235, 232, 238)
    image[:, 20:26, 40:46] = 235  # a lumen
    result = keep_glass(image, np.zeros_like(image), 4).numpy()
    np.testing.assert_allclose(result[:, :, :22], image[:, :, :22], rtol=1e-5)
    assert not result[:, :, 22:].any()
