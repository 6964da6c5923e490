import subprocess
import sys
from pathlib import Path

import pytest

from failfirst.errors import InputError
from failfirst.train.recipe import Recipe


def test_a_flag_outranks_the_file(tmp_path):
    file = tmp_path / "recipe.toml"
    file.write_bytes(b"\xef\xbb\xbftasks-per-step = 2\r\nsamples = 3\r\n")
    recipe = Recipe.load(file, {"samples": 4, "tasks_per_step": None, "out": "x"})
    assert (recipe.tasks_per_step, recipe.samples) == (2, 4)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("samples = 1", "samples"),
        ("sample = 4", "sample"),
        ("=", "Cannot read"),
        ("epochs = nan", "epochs"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, says):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=says):
        Recipe.load(tmp_path / "recipe.toml", {})


def test_the_example_is_a_recipe():
    example = Path(__file__).parents[2] / "examples/training/paper.toml"
    assert Recipe.load(example, {}).tasks_per_step == 16


def test_without_the_extra_training_says_what_to_install(tmp_path):
    program = """
import sys
sys.modules.update(torch=None, trl=None, peft=None, transformers=None)
import failfirst.train.commands, failfirst.cli.app
import failfirst.train.learning
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "SetupError: Training or loading a model needs torch and TRL" in done.stderr
