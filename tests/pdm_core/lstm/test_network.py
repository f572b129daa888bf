import numpy as np
import pytest

from pdm_core.datasets.splits import trailing_steps
from pdm_core.lstm import Lstm, Network


@pytest.mark.parametrize(
    "settings", [Lstm(units=(5,), quantiles=(0.5,)), Lstm(units=(7, 3), relu=True, pooling="mean")]
)
def test_overlapping_sequences_get_the_answers_of_separate_ones(settings):
    rng = np.random.default_rng(0)
    network = Network.initial(settings, 4, len(settings.quantiles) or 3, rng)
    values = rng.standard_normal((300, 4), np.float32)
    steps = trailing_steps(np.repeat([0, 100], [100, 200]), 6)
    expected = network.predict(values[steps])
    np.testing.assert_allclose(network.predict_overlapping(values, steps), expected, atol=1e-6)
