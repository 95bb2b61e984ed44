import ast
import inspect
import pydoc
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mus4mc
from conftest import shell
from mus4mc.cli import mus4mc as command_line
from reference import read_rows


def test_type_checkers_dir_and_help_see_the_same_names():
    tree = ast.parse(Path(mus4mc.__file__).read_text())
    checked = [alias.asname for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(filter(None, checked)) == mus4mc.__all__ and set(mus4mc.__all__) < set(dir(mus4mc))
    page, reference = pydoc.render_doc(mus4mc), (Path(__file__).parents[1] / "docs/api.md").read_text()
    for name in mus4mc.__all__:
        assert name in pydoc.plain(page) and f"`{name}" in reference and getattr(mus4mc, name).__doc__, name


@pytest.mark.parametrize("name", sorted(set(command_line.commands) - {"models", "view"}))
def test_each_option_of_a_command_is_a_typed_parameter_of_its_function(name):
    parameters = inspect.signature(getattr(mus4mc, name)).parameters
    options = {option.name for option in command_line.commands[name].params if option.param_type_name == "option"}
    assert options - {"quiet", "as_json"} <= set(parameters)
    assert all(p.kind != p.VAR_KEYWORD and p.annotation is not p.empty for p in parameters.values())


def test_help_needs_no_torch():
    program = "import sys, pydoc, mus4mc; pydoc.render_doc(mus4mc); print('torch' in sys.modules)"
    assert shell(sys.executable, "-c", program) == "False\n"


@pytest.mark.parametrize(
    ("region", "options"),
    [
        ("chr2:1,001-49,000", {}),
        ("MT", {"circular": "all", "model": "multiscale", "fpr": 0.3}),
        ("chr2", {"strand": "-", "context": "chh", "skip_masked": True}),
        ("gap", {}),
    ],
)
def test_scores_are_those_of_a_scan(genome, region, options):
    table = pd.DataFrame(mus4mc.scores(genome, region, **options).columns())
    assert list(Path().iterdir()) == [genome]
    mus4mc.scan(genome, "a.bed", calls="c.bed", region=region, **options)
    assert table.iloc[:, :3].to_numpy().tolist() == [[int(r[1]), r[5], float(r[3])] for r in read_rows("a.bed")]
    np.testing.assert_array_equal(table.position[table.call], [int(row[1]) for row in read_rows("c.bed")])
