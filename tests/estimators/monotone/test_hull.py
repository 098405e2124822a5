"""The check of a decreasing shape, against every chord."""

from itertools import combinations

import numpy as np
import pytest

from scheffe.estimators.monotone.hull import shape_check
from scheffe.estimators.selection.sample import Sample


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
@pytest.mark.parametrize("seed", range(3))
def test_the_distance_is_the_greatest_depth_of_the_cdf_under_a_chord(seed, scale):
    rng = np.random.default_rng(seed)
    edges, mass = np.cumsum(rng.lognormal(0, 2, 21)), rng.random(20) * (rng.random(20) < 0.8)
    mass /= mass.sum()
    cdf = np.append(0, np.cumsum(mass))
    depths = (
        np.interp(edges[j], edges[[i, k]], cdf[[i, k]]) - cdf[j] for i, j, k in combinations(range(21), 3)
    )
    check = shape_check(Sample((scale * edges,), np.tile(mass / 4, (4, 1)), 1000.0))
    assert check["distance"] == pytest.approx(max(depths))
