import ast
from pathlib import Path

import pytest

import pdm_core
from pdm_core import InputError, Workspace


def test_a_second_writer_is_told_why_not(tmp_path):
    with Workspace(tmp_path).writing(), pytest.raises(InputError, match="another flow"):  # noqa: SIM117
        with Workspace(tmp_path).writing():
            pass


def test_a_newer_format_is_refused_untouched(tmp_path):
    with Workspace(tmp_path).writing():
        assert (tmp_path / "workspace.json").read_text() == '{"format": 1}'
    (tmp_path / "workspace.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2 is newer"):
        Workspace(tmp_path)
    assert (tmp_path / "workspace.json").read_text() == '{"format": 2}'


@pytest.mark.parametrize(
    ("libraries", "allowed"),
    [
        ({"prefect", "prefect_dask", "dask", "distributed", "flows"}, set()),
        ({"tensorflow", "keras"}, {"lstm"}),
        ({"mlflow"}, {"tracking"}),
    ],
)
def test_heavy_libraries_stay_in_their_layer(libraries, allowed):
    root, users = Path(pdm_core.__file__).parent, set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                if libraries & {name.partition(".")[0] for name in names}:
                    users.add(path.relative_to(root).parts[0])
    assert users == allowed
