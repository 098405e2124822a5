"""Loading compiled loops without numba's compiler."""

import subprocess
import sys

FIT = """
import sys, numpy as np, scheffe
x = np.random.default_rng(0).lognormal(size=(2, 3000))
print(scheffe.fit({"x": x[0], "y": x[1]}, ["x", "y"]).l1_error, "scipy.linalg" in sys.modules)
"""


def test_a_fit_from_the_cache_gives_the_same_result_and_does_not_load_the_compiler():
    first, second = (subprocess.check_output([sys.executable, "-c", FIT], text=True).split() for _ in "12")
    assert second == [first[0], "False"]
