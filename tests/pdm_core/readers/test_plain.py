"""The short way through clean text must never differ from the long one."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdm_core.errors import BadFile
from pdm_core.readers import discover, text
from pdm_core.readers.checked import Unusable, read_checked, read_each
from pdm_core.readers.settings import Settings

PIECES = ["", ",", ";", "\t", " ", "\n", "\r", "\r\n", '"', ".", "e", "-", "+", "x", "\0", "nan"]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from(PIECES), st.integers(0, 2)), max_size=2)


def edited(content, edits):
    for share, piece, removed in edits:
        at = int(share * len(content))
        content = content[:at] + piece + content[at + removed :]
    return content.encode()


def columns_of(path):
    try:
        columns = text.read_delimited(path, Settings()).columns
    except BadFile as error:
        return str(error)
    return [(column.names, column.problem, column.values) for column in columns]


@settings(max_examples=200)
@given(
    separator=st.sampled_from(",;\t "),
    width=st.integers(1, 3),
    above=st.sampled_from([[], ["\ufeff"], ["x"], ['"Pump 7', "", "x"]]),
    newline=st.sampled_from(["\n", "\r\n", "\r\r\n"]),
    edits=EDITS,
)
def test_one_file(tmp_path_factory, separator, width, above, newline, edits):
    rows = np.random.default_rng(0).normal(size=(70, width)).round(3).astype(str)
    lines = [separator.join([line] * width) if line == "x" else line for line in above]
    path = tmp_path_factory.getbasetemp() / "plain.csv"
    path.write_bytes(edited(newline.join([*lines, *map(separator.join, rows), ""]), edits))
    with patch.object(text, "parse_plain", return_value=None):
        expected = columns_of(path)
    np.testing.assert_equal(columns_of(path), expected)


def femto_text(separator=",", values=("0.552", "-0.146", "-1.234", "0.5")):
    pair = "9,39,39,65664,{},{}\n9,39,39,1.9691e+05,{},{}\n".format(*values)
    return pair.replace(",", separator) * 1280


def assert_same_together_as_alone(folder, contents):
    folder.mkdir()
    for number, content in enumerate(contents, start=1):
        (folder / f"acc_{number:05d}.csv").write_bytes(content)
    [source] = discover(folder).sources
    for file, found in read_each(source, source.files()):
        if isinstance(found, Unusable):
            with pytest.raises(BadFile) as error:
                read_checked(source, file)
            assert found.cause == str(error.value)
        else:
            alone = read_checked(source, file)
            np.testing.assert_equal(list(map(vars, found)), list(map(vars, alone)))
    return [signals is not None for signals in source.read_ahead(source.files())]


@settings(max_examples=60)
@given(separator=st.sampled_from(",;"), edits=EDITS)
def test_damage_among_files_that_are_read_together(tmp_path_factory, separator, edits):
    contents = [edited(femto_text(separator), own) for own in ([], edits, [])]
    assert_same_together_as_alone(tmp_path_factory.mktemp("rig") / "Bearing1_9", contents)


def test_only_clean_files_are_read_together(tmp_path):
    clean = femto_text(";")
    line = clean.index("\n") + 1
    contents = {
        clean: True,
        clean[line:]: False,
        clean + clean[:line]: False,
        "0;1;2;3;4;5\n" + clean[line:]: False,
        femto_text(";", ("1.234", "1.5", "987", "2.5")): False,
        "": False,
        femto_text(";", ("0.1", "0.2", "0.3", "0.4")).replace("\n", "\r\n"): True,
    }
    together = assert_same_together_as_alone(tmp_path / "Bearing1_9", map(str.encode, contents))
    assert together == list(contents.values())
