import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from pdm_core.tasks.scores import class_metrics, confusion, summarise


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_metrics_match_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    counts = confusion(truth, predicted, 5)
    np.testing.assert_array_equal(
        counts, metrics.confusion_matrix(truth, predicted, labels=range(5))
    )
    assert class_metrics(counts) == pytest.approx(
        {
            "accuracy": np.mean(truth == predicted),
            "macro_f1": metrics.f1_score(
                truth, predicted, average="macro", labels=np.unique(pairs)
            ),
        }
    )


def test_a_score_is_the_mean_and_sample_deviation():
    (score,) = summarise("t", "p", "m", [{"a": 0.7}, {"a": 0.8}, {"a": 0.9}], ["a"])
    assert score[4:] == pytest.approx((0.8, 0.1, 3))
