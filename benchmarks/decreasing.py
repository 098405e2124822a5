"""The true L1 error of the methods for decreasing densities, beside what theory says of them.

python benchmarks/decreasing.py [--tables values slopes adaptive]
"""

from tables import line, main

BIRGE, KERNEL = ({"name": name, "method": name, "informed": True} for name in ("birge", "variable-kernel"))
SHAPE = {"name": "shape", "shape": "decreasing"}


def _law(family, d):
    return f"cut {family} in {d} column{'s' * (d > 1)}"


def values(study):
    """The mean error, beside the value that it should have."""
    # Grenander's is 0.8255·∫(f|f'|/2)^(1/3) over n^(1/3).
    expected = [
        (_law("exponential", 1), BIRGE, 10**6, 0.0124),
        (_law("exponential", 2), BIRGE, 10**4, 0.180),
        (_law("exponential", 2), BIRGE, 10**6, 0.056),
        (_law("exponential", 2), KERNEL, 10**4, 0.112),
        (_law("exponential", 2), KERNEL, 10**6, 0.036),
        ("triang(0)", "grenander", 10**6, 0.0078),
        ("expon()", "grenander", 10**6, 0.00983),
    ]
    line("law", "method", "rows", "L1", "expected", "ratio")
    for index, (law, method, rows, value) in enumerate(expected):
        result = study(f"value-{index}", law, method, rows)
        line(law, result.estimator.item(), rows, result.risk.item(), value, result.risk.item() / value)


def slopes(study):
    """The slope of log error on log rows from 10^4 to 10^8, for methods told the peak and the box."""
    line("law", "method", "slope", "minimax slope")
    for d in (1, 2, 3):
        for methods, last in [([BIRGE, KERNEL], 8)] if d < 3 else [([BIRGE], 8), ([KERNEL], 6)]:
            rows = [10**power for power in range(4, last + 1, (last - 4) // 2)]
            result = study(f"slope-{d}-{last}", _law("exponential", d), methods, rows, repeats=1)
            for (law, method), rate in result.rate.to_series().items():
                line(law, method, rate, -1 / (d + 2))


def adaptive(study):
    """Methods that are told nothing, beside those that are told the peak and the box, at 10^6 rows."""
    line("law", "polynomial-bandwidth over variable-kernel", "best single method", "shape over that", "shape")
    for d in (1, 2):
        methods = [
            BIRGE,
            KERNEL,
            "polynomial-bandwidth",
            "block-decreasing",
            *["grenander"] * (d == 1),
            SHAPE,
        ]
        laws = [_law(family, d) for family in ("exponential", "Pareto", "Burr")]
        for law, own in study(f"adaptive-{d}", laws, methods, 10**6, repeats=10).risk.groupby("law"):
            risk = own.squeeze(drop=True).to_series()
            single, polynomial = risk.drop("shape"), risk["polynomial-bandwidth"] / risk["variable-kernel"]
            line(law, polynomial, single.idxmin(), risk["shape"] / single.min(), risk["shape"])


if __name__ == "__main__":
    main(__doc__, [values, slopes, adaptive])
