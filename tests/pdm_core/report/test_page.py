import numpy as np
import polars as pl

from pdm_core.report import Section, charts, publish
from pdm_core.tasks.scores import Score


def section(name, value):
    scores = [Score(name, "blocked", "champion", "accuracy", value, None, 1)]
    made = Section(name=name, title=name, scores=scores)
    made.text(f"{name} scored {value}")
    return made


def test_a_flow_replaces_its_own_section_and_keeps_the_rest(tmp_path):
    for name, value in [("life", 0.1), ("stages", 0.2), ("life", 0.3)]:
        page = publish(tmp_path, section(name, value)).read_text()
    assert page.index("stages scored 0.2") < page.index("life scored 0.3")
    assert "scored 0.1" not in page
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores.columns == ["task", "protocol", "model", "metric", "value", "std", "repeats"]
    assert scores["value"].to_list() == [0.2, 0.3]


def test_users_text_stays_text(tmp_path):
    name = '"><b>$\\x$'
    made = Section(name="data", title=name)
    made.heading(name)
    made.table([name], [[name]], name)
    made.figure(charts.confusion_matrices({name: np.eye(2, dtype=int)}, [name, "b"]), name)
    page = publish(tmp_path, made).read_text()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;") == 7
