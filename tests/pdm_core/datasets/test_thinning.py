from pdm_core.datasets.thinning import end_to_end, from_middles


def test_few_rows_are_all_kept():
    assert from_middles(3, 10).tolist() == end_to_end(3, 10).tolist() == [0, 1, 2]


def test_the_rules_by_hand():
    assert from_middles(30, 3).tolist() == [5, 15, 25]
    assert end_to_end(30, 4).tolist() == [0, 10, 19, 29]
