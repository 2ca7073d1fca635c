"""`train-classifier`, `classify`, and a classifier's scores, export and studies."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import yaml
from PIL import Image
from scenes import RADII, cli, discs, save, table, weights

import glomkeras
from glomkeras.data.class_batches import ClassBatches
from glomkeras.errors import GlomkerasError, ModelError, OutputError, SlideError
from glomkeras.inference.classify import classified
from glomkeras.recipes.loading import load_classifier_recipe
from glomkeras.serving.model import find_model
from glomkeras.training.train_classifier import load_classes


def sort(folder, *names):
    for name in names:
        save(folder / name, discs(8, 8))
    return folder


def test_classify_writes_every_sound_picture_and_names_the_others(classifier, patches, tmp_path):
    Image.fromarray(discs(50, 40)).convert("L").save(grey := tmp_path / "grey.JPG")
    (tmp_path / "cut.png").write_bytes((patches / "test/large/0.png").read_bytes()[:300])
    out = tmp_path / "labels.csv"
    done = cli("classify", patches / "test", tmp_path, "--model", classifier, "--out", out)
    assert done.returncode == 1 and "cut.png cannot be read" in done.stderr, done.stderr
    *rows, last = table(out)
    assert list(last) == ["image", "label", "'=none", "large", "small"]
    assert last["image"] == str(grey) and len(rows) == 18
    for image, label, *probabilities in (row.values() for row in rows):
        assert label.lstrip("'") == Path(image).parent.name
        assert list(RADII)[np.argmax(np.float32(probabilities))] == label.lstrip("'")
        assert sum(map(float, probabilities)) == pytest.approx(1, abs=1e-4)
    with pytest.raises(OutputError, match="exists"):
        glomkeras.classify(grey, out, model=classifier)
    for path, message in [("cut.png", "cannot be read"), ("absent", "is no picture")]:
        with pytest.raises(SlideError, match=message):
            glomkeras.classify(tmp_path / path, tmp_path / "new.csv", model=classifier)
    assert not (tmp_path / "new.csv").exists()


def test_classify_reads_only_a_little_ahead(classifier, patches):
    model = glomkeras.load_classifier(classifier)
    model.batch, paths = 2, iter([patches / "test/large/0.png"] * 1000)
    assert next(classified(paths, model))[1].argmax() == 1
    assert len(list(paths)) > 980


def test_evaluate_finds_the_misfiled_picture(classifier, patches, tmp_path):
    folder = (patches / "test").copy(tmp_path / "sorted")
    (folder / "large/0.png").rename(folder / "small/wrong.png")
    (folder / "small").rename(folder / "SMALL")
    for _ in range(2):  # its own output is no class
        pooled, *_ = glomkeras.evaluate(folder, folder / "scores", model=classifier)
    assert pooled["accuracy"] == 17 / 18 and 0.9 < pooled["auc"] <= 1
    matrix = [list(it.values())[1:] for it in table(folder / "scores/confusion.csv")]
    assert matrix == [["6", "0", "0"], ["0", "5", "0"], ["0", "1", "6"]]
    assert "Confusion matrix" in (folder / "scores/report.html").read_text()
    with pytest.raises(GlomkerasError, match="no validation folder"):
        glomkeras.evaluate(patches, tmp_path / "a", model=classifier, split="validation")


def test_the_export_resizes_as_classify_does_and_names_the_class(classifier, patches, tmp_path):
    signatures = tf.saved_model.load(str(glomkeras.export(classifier, tmp_path))).signatures
    paths = sorted(patches.glob("test/*/0.png"))
    answer = signatures["serving_default"](image=np.stack([Image.open(it) for it in paths]))
    assert [it.decode() for it in answer["label"].numpy()] == list(RADII)
    expected = [it for _, it in classified(paths, glomkeras.load_classifier(tmp_path))]
    np.testing.assert_allclose(answer["class_probability"], expected, atol=0.02)
    assert json.loads(signatures["metadata"]()["metadata"].numpy())["classes"] == list(RADII)
    with pytest.raises(ModelError, match="a classifier, which cannot segment"):
        glomkeras.load_model(tmp_path)
    with pytest.raises(ModelError, match="is no classifier"):
        glomkeras.load_classifier(find_model(None).folder)


def test_a_draw_uses_no_other_label_and_lies_in_a_larger_one(tmp_path):
    names = [f"train/{name}/{n}.png" for name in "ab" for n in range(9)]
    sort(tmp_path, *names, "train/unsorted.png", "train/.hidden/0.png", "Val/B/0.png")
    whole = load_classes(tmp_path, None, 0)
    assert [len(it) for use in whole.values() for it in use.values()] == [9, 9, 0, 1]
    small, large, other = (load_classes(tmp_path, *it) for it in [(3, 0), (5, 0), (3, 1)])
    assert not small["validation"] and small["training"] != other["training"]
    for name in "ab":
        assert len({*small["training"][name]} & {*large["training"][name]}) == 3


def test_a_rare_class_is_shown_as_often_as_a_common_one(patches):
    classes = load_classes(patches, None, 0)["training"]
    del classes["large"][1:]
    recipe = load_classifier_recipe(None, ["patches.size=32", "patches.batch=600"])
    batches = ClassBatches(classes, recipe, 0)
    images, labels = batches.augmented(7)
    assert np.bincount(labels) == pytest.approx([200] * 3, abs=35)
    assert len(np.unique(images[labels == 1], axis=0)) > 150
    batches.augmented(8)
    assert (batches.augmented(7)[0] == images).all()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["a/0.png", "0.png"], {}, "has 1 folder.s. of pictures"),
        (["a/0.png", "b/0.png"], {"per_class": 2}, "a has 1 pictures, not 2"),
        (["a/0.png", "b/0.png"], {"per_class": 0}, "per_class"),
        (["a/0.png", "label/0.png"], {}, "rename that class"),
        (["train/a/0.png", "train/b/0.png", "validation/c/0.png"], {}, "classes are a, b"),
        (["train/a/0.png", "training/b/0.png"], {}, "both train folders"),
        (["a/0.png", "b/0.png"], {"config": "jigsaw"}, "one for jigsaw"),
    ],
)
def test_a_fault_shows_before_any_work(tmp_path, names, options, message):
    with pytest.raises(GlomkerasError, match=message):
        glomkeras.train_classifier(sort(tmp_path / "in", *names), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_study_pretrains_on_another_source(patches, tmp_path):
    tiny = {"steps": 2, "settings": ["patches.size=33", "patches.batch=32"]}
    method = {"pretrain": {"method": "jigsaw", "init": "random", **tiny}, "train": tiny}
    plan = {
        "dataset": str(patches),
        "methods": {"jigsaw": method | {"source": "patches/test/large"}},
        "grids": [{"labels": [2], "frozen": [True]}],
    }
    (config := tmp_path / "plan.yaml").write_text(yaml.safe_dump(plan))
    (row,) = glomkeras.study(config, out := tmp_path / "out")
    assert f"| jigsaw, frozen | {row['accuracy']:.3f}, n = 1 |" in (out / "table.md").read_text()
    (encoder,) = out.glob("pretraining/*")
    story = find_model(encoder).metadata["training"]
    assert story["chance"] == 0.01 and story["pretext_accuracy"] < 0.1
    before, after = weights(encoder), weights(run := out / row["run"])
    assert all((after[name] == it).all() for name, it in before.items())
    assert after["class_logits/kernel"].any()
    assert find_model(run).metadata["training"]["labels"]["training"] == {"pictures": 6}
    config.write_text(yaml.safe_dump(plan | {"grids": [{"labels": ["5%"]}]}))
    with pytest.raises(GlomkerasError, match="counts of `labels`"):
        glomkeras.study(config, out)
