import pytest

from glomkeras.errors import RecipeError
from glomkeras.recipes.loading import load_recipe


def test_a_file_and_then_settings_change_the_default(tmp_path):
    (tmp_path / "a.yaml").write_text("patches: {batch: 4, size: 64}\nbudget: {steps: 7}\n")
    recipe = load_recipe(tmp_path / "a.yaml", ["patches.batch=2", "optimizer.learning_rate=3e-4"])
    assert (recipe.patches.batch, recipe.patches.size, recipe.init) == (2, 64, "shipped")
    assert recipe.optimizer.learning_rate == 3e-4
    assert recipe.as_dict()["budget"] == {"steps": 7}


def test_the_paper_s_values():
    recipe = load_recipe("paper-unet")
    assert (recipe.init, recipe.mpp, recipe.patches.size) == ("random", 0.506, 508)
    assert (recipe.optimizer.learning_rate, recipe.patches.batch) == (1e-4, 8)
    assert (recipe.budget.epochs, recipe.loss.dice_weight) == (250, 0)


@pytest.mark.parametrize(
    ("config", "setting", "message"),
    [
        ("default", "patches.bach=3", "'patches.bach' is unknown .did you mean 'patches.batch'"),
        ("default", "mpp=-1", "mpp: Input should be greater"),
        ("default", "mpp", "key=value"),
        ("default", "mpp=[", "not valid YAML"),
        ("default", "mpp=!!python/name:os.getcwd", "not valid YAML"),
        ("default", "budget={steps: 1, minutes: 1}", "one of minutes"),
        ("paper-unet", "patches.size=500", "next size that fits is 508"),
        ("paper-unet", "init=imagenet", "no ImageNet weights"),
        ("paper", "mpp=1", "paper-unet"),
    ],
)
def test_faults_are_one_clear_line(config, setting, message):
    with pytest.raises(RecipeError, match=message) as caught:
        load_recipe(config, [setting])
    assert "\n" not in str(caught.value)
