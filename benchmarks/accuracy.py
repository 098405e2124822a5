"""The true L1 error of `scheffe.fit` beside its peers', on laws whose density is known.

    python benchmarks/accuracy.py --suite berlinet-devroye --rows 1e4 1e6

On each sample, `ratio` is scheffe's error over the least of the peers', and `stated` is `l1_error` over the
true error. Every figure is the median over the seeds.
"""

import argparse
import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import peers
from suites import SUITES

import scheffe
from scheffe.estimators.laws import true_error

# A law on which every peer breaks down must not carry the mean.
LEAST_RATIO = 0.1


@dataclass(frozen=True)
class Case:
    """The errors on one sample."""

    error: float
    stated: float
    chosen: str
    peers: dict[str, float]

    @property
    def ratio(self):
        return max(self.error / min(self.peers.values()), LEAST_RATIO)


def draw(law, rows, seed):
    """A case's sample. Each law has its own stream, or one lucky seed would be lucky for them all."""
    return law.sample(rows, np.random.default_rng([seed, zlib.crc32(law.name.encode())]))


def peer_errors(law, rows, seed, cache=None):
    """Each peer's true error, without the peers that fail. A `cache` folder keeps them between runs."""
    kept = cache and Path(cache) / f"{law.name}-{law.dimension}-{rows}-{seed}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    sample, errors = draw(law, rows, seed), {}
    for name, peer in (peers.ONE_COLUMN if law.dimension == 1 else peers.SEVERAL_COLUMNS).items():
        with suppress(ValueError, MemoryError):
            errors[name] = true_error(peer(sample), law)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(errors))
    return errors


def run_case(law, rows, seed, cache=None):
    """Fit one sample with no settings, and measure the result and the peers."""
    estimate = scheffe.fit(draw(law, rows, seed))
    error = true_error(estimate.pdf, law)
    return Case(error, estimate.l1_error, estimate.chosen, peer_errors(law, rows, seed, cache))


def report(laws, rows, seeds, cache):
    """Print a line for each law, and the suite's scores."""
    print(
        f"\n{f'{rows:,} rows':24}{'L1':>8}{'peer':>8}  {'':12}{'ratio':>6}{'stated':>7}  chosen (first seed)"
    )
    ratios, honest = {}, 0
    for law in laws:
        cases = [run_case(law, rows, seed, cache) for seed in range(seeds)]
        names = {name for case in cases for name in case.peers}
        peer_error, peer = min(
            (median(case.peers.get(name, np.inf) for case in cases), name) for name in names
        )
        ratios[law.name] = median(case.ratio for case in cases)
        stated = median(case.stated / case.error for case in cases)
        honest += 1 / 2 <= stated <= 2
        print(
            f"{law.name:24}{median(case.error for case in cases):8.4f}{peer_error:8.4f}  {peer:12}"
            f"{ratios[law.name]:6.2f}{stated:7.2f}  {cases[0].chosen}",
            flush=True,
        )
    worst = max(ratios, key=ratios.get)
    print(
        f"ratio: geometric mean {geometric_mean(ratios.values()):.3f}, worst {ratios[worst]:.2f} ({worst}); "
        f"stated error within a factor of 2 on {honest} of {len(laws)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suite", choices=SUITES, default="berlinet-devroye")
    parser.add_argument("--rows", type=float, nargs="+", default=[1e4, 1e6], help="default: 1e4 1e6")
    parser.add_argument("--seeds", type=int, default=5, help="samples of each law; default: 5")
    parser.add_argument("--laws", nargs="+", metavar="NAME", help="default: the whole suite")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the peers' errors here")
    arguments = parser.parse_args()
    suite = SUITES[arguments.suite]
    if unknown := set(arguments.laws or ()) - set(suite):
        parser.error(f"no law {sorted(unknown)} in this suite; choose from {list(suite)}")
    for rows in arguments.rows:
        report([suite[name] for name in arguments.laws or suite], int(rows), arguments.seeds, arguments.cache)


if __name__ == "__main__":
    main()
