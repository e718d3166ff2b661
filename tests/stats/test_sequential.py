import numpy as np

from tellsign.stats.sequential import Likelihoods, Share, p_value, pooled, rules_out

FALSE_ALARMS = 0.002


def simulated(random, share, requests):
    """Each request is ten yes-or-no marks, which the real model hits 80% of the time and the other 30%."""
    hits = random.binomial(10, np.where(random.random(requests) < share, 0.3, 0.8))
    real, other = (hits * np.log(p) + (10 - hits) * np.log(1 - p) for p in (0.8, 0.3))
    return [
        Likelihoods(real[None, :n], np.zeros(1), other[None, :n], np.zeros(1), np.zeros(n, bool)).curve()
        for n in range(4, requests + 1, 4)
    ]


def test_the_test_keeps_its_error_rates_however_often_one_looks():
    random = np.random.default_rng(0)
    honest, swapped = ([simulated(random, share, 24) for _ in range(60)] for share in (0, 0.3))
    assert not any(p_value(curve) <= FALSE_ALARMS for looks in honest for curve in looks)
    assert sum(any(rules_out(curve, 0.3, 0.04) for curve in looks) for looks in swapped) <= 6
    assert sum(Share.of(looks[-1]).low <= 0.3 <= Share.of(looks[-1]).high for looks in swapped) >= 54
    past = [looks[-1] for looks in honest]
    assert min(pooled(past[:nights])[0] for nights in range(1, 61)) > FALSE_ALARMS
    chance, start = pooled([*past, *(looks[-1] for looks in swapped[:3])])
    assert (chance <= FALSE_ALARMS, start) == (True, 60)


def test_a_slight_difference_in_every_request_does_not_add_up():
    slight = Likelihoods(np.zeros((1, 8)), np.zeros(1), np.full((1, 8), 0.4), np.zeros(1), np.zeros(8, bool))
    assert FALSE_ALARMS < p_value(slight.curve()) < 0.1
    assert pooled([slight.curve()] * 30)[0] == 1
