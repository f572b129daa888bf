import numpy as np

from pdm_core.datasets.splits import (
    Role,
    blocked_split,
    random_split,
    stretch_starts,
    trailing_steps,
)


def test_blocked_split_by_hand():
    roles = blocked_split(np.repeat([0, 1, 2], [20, 10, 3]))
    assert "".join(map(str, roles)) == "11111111111222333333" + "1111112333" + "123"


def test_random_split_takes_the_share_of_each_class():
    classes = np.repeat([0, 1, 2], [100, 10, 30])
    roles = random_split(classes, 0.3, np.random.default_rng(0))
    assert np.bincount(classes[roles == Role.TEST]).tolist() == [30, 3, 9]


def test_sequences_repeat_the_first_row_of_their_stretch():
    starts = stretch_starts(np.array([0, 0, 0, 0, 1, 1]), np.array([5, 5, 5, 6, 6, 6]))
    expected = [[0, 0, 0], [0, 0, 1], [0, 1, 2], [3, 3, 3], [4, 4, 4], [4, 4, 5]]
    assert trailing_steps(starts, 3).tolist() == expected
