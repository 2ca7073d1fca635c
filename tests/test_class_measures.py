"""The classifier's loss and scores, and the diversity measure, each against its plain equation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import discs, save
from scipy.stats import multivariate_normal

import glomkeras
from glomkeras.errors import DatasetError
from glomkeras.evaluation.class_metrics import class_scores, confusion_matrix
from glomkeras.evaluation.diversity import likelihoods, mean_log_likelihood
from glomkeras.objectives.classification import class_measures

SEEDS = st.integers(0, 999)


@given(SEEDS, st.floats(0, 0.9))
def test_the_loss_is_the_smoothed_cross_entropy(seed, smoothing):
    random = np.random.default_rng(seed)
    logits, labels = np.float32(random.normal(0, 3, (5, 3))), random.integers(3, size=5)
    loss = right = 0
    for row, label in zip(logits, labels, strict=True):
        right += row[label] == max(row)
        for n, logit in enumerate(row):
            wanted = (1 - smoothing) * (n == label) + smoothing / 3
            loss -= wanted * math.log(math.exp(logit) / sum(map(math.exp, row)))
    logs = class_measures(logits, labels, smoothing)
    assert list(map(float, logs.values())) == pytest.approx([loss / 5, right / 5], abs=1e-4)


@given(SEEDS)
def test_the_scores_count_pictures_and_pairs(seed):
    random = np.random.default_rng(seed)
    labels = np.append([0, 1], random.integers(2, size=10))  # none is of the third class
    probabilities = random.integers(4, size=(12, 3)) / 4  # with ties
    pairs = list(zip(labels, probabilities.argmax(1), strict=True))
    expected = [[pairs.count((true, called)) for called in range(3)] for true in range(3)]
    assert confusion_matrix(labels, probabilities).tolist() == expected
    pooled, *rows, absent = class_scores(labels, probabilities, "abc")
    for n, row in enumerate(rows):
        own, others = probabilities[labels == n, n], probabilities[labels != n, n]
        assert row["auc"] == pytest.approx(
            np.mean([(a > b) + (a == b) / 2 for a in own for b in others])
        )
        assert row["accuracy"] == expected[n][n] / len(own)
        called = [true == n for true, it in pairs if it == n]
        assert row["precision"] == (np.mean(called) if called else None)
    assert (absent["images"], absent["accuracy"], absent["auc"]) == (0, None, None)
    assert pooled["accuracy"] == np.mean([true == called for true, called in pairs])
    assert pooled["auc"] == pytest.approx((rows[0]["auc"] + rows[1]["auc"]) / 2)


@given(SEEDS, st.sampled_from([1e-3, 1]))
def test_the_likelihood_is_that_of_the_fitted_gaussian(seed, scale):
    random = np.random.default_rng(seed)
    points = random.normal(size=(30, 4)) @ random.normal(0, scale, (4, 4))
    covariance = sum(np.outer(it, it) for it in points - points.mean(0)) / 30 + 1e-5 * np.eye(4)
    expected = multivariate_normal(points.mean(0), covariance).logpdf(points).mean()
    assert mean_log_likelihood(points) == pytest.approx(expected)


def test_the_interval_is_as_wide_as_new_samples_vary():
    rows = list(likelihoods(np.random.default_rng(0).normal(size=(100, 128, 16)), 0))
    centre = np.mean([it["log_likelihood"] for it in rows])
    assert np.mean([it["low"] < centre < it["high"] for it in rows]) >= 0.9
    spread = np.std([it["log_likelihood"] for it in rows])
    assert np.mean([it["high"] - it["low"] for it in rows]) < 1.4 * 2 * 1.96 * spread


def test_near_duplicates_rank_below_varied_pictures(tmp_path):
    random = np.random.default_rng(0)
    scenes = [discs(64, 64, *random.uniform(2, [64, 64, 16], (5, 3))) for _ in range(45)]
    for number, scene in enumerate(scenes):
        save(tmp_path / f"varied/{number}.png", scene)
        noisy = scenes[number % 2] + random.integers(5, size=scene.shape, dtype=np.uint8)
        save(tmp_path / f"alike/{number % 42}.png", noisy)
    first, second = glomkeras.diversity([tmp_path / "alike", tmp_path / "varied"])
    assert (first["source"], first["rank"]) == (str(tmp_path / "varied"), 1)
    assert first["high"] < second["low"] and first["samples"] == second["samples"] == 42
    with pytest.raises(DatasetError, match="alike holds 42 pictures, and 43 are needed"):
        glomkeras.diversity(tmp_path.glob("*"), samples=43)
