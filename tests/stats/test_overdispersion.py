import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import comb

from tellsign.stats.overdispersion import beta_binomial, negative_binomial


@given(st.integers(0, 12), st.floats(0, 1), st.floats(1, 50))
def test_the_counts_of_hits_have_a_total_probability_of_one(trials, chance, concentration):
    hits = np.arange(trials + 1)
    assert comb(trials, hits) @ beta_binomial(hits, trials, chance, concentration) == pytest.approx(1)


@given(st.integers(0, 40), st.floats(0.001, 30), st.floats(0.5, 20))
def test_the_negative_binomial_is_scipys(count, mean, shape):
    expected = stats.nbinom.pmf(count, shape, shape / (shape + mean))
    assert negative_binomial(count, mean, shape) == pytest.approx(expected)
