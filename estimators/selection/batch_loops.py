"""The compiled form of `auto` for one column of many groups, which `batches.py` calls.

It takes the steps of `layout`, `strata`, `diffusion` and `verdict`, on fewer cells and with few candidates.
"""
# ruff: noqa: NPY002
# Compiled code can seed the legacy generator for each group, and cannot make a new `Generator`.

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.selection import diffusion, verdict
from scheffe.estimators.selection.cross_validation import LIKELIHOOD_FLOOR
from scheffe.estimators.selection.loops import diffuse, duel
from scheffe.estimators.selection.strata import END_ROWS, STEP_BANDWIDTH

MODELS = (
    "uniform density",
    "normal law",
    "normal law on a log scale",
    "gamma law",
    "histogram on an adaptive partition",
)
_UNIFORM, _NORMAL, _LOGNORMAL, _GAMMA, _PARTITION = range(5)
KERNELS = ((0.0, 4), (0.5, 2), (0.5, 4), (1.0, 4))
"""The adaptivity and the order of the kernels that are tried at each level."""
_FOLDS = 4
_REPLICATES = 8
_QUANTILES = 2.2, 4, 1024
"""There are 2.2√rows edges at quantiles, and from 4 to 1,024."""
_EVEN_CELLS = 16
_GRADED, _GRADES = 4.0, 8
"""A cell this many times as wide as its neighbour is split, in at most so many growing widths a side."""
_DRAWN_LUMPS = 16
"""A cell of more lumps is shared among the folds by the normal approximation."""
_NEWTON_STEPS = 30
_MOST_BINS = 16
"""With more, a partition is a staircase under a curve, which kernels fit better."""
_HOPELESS = 30.0
"""Finer kernels are not tried after a level whose merit is this far below the level before."""
_TINY = 1e-300


@compiled()
def _outer_edge(reach: Floats, rows: Floats, sign: int, limit: float, fallback: float) -> float:
    """About one gap between rows past the extreme, or the limit if that is near."""
    side, extreme, passed, inner = (sign + 1) // 2, -np.inf, 0.0, 0.0
    for k in range(len(rows)):
        i = len(rows) - 1 - k if side else k
        extreme = max(extreme, sign * reach[side, i])
        if passed < END_ROWS:
            share = min((END_ROWS - passed) / rows[i], 1.0)
            inner = sign * (reach[side, i] + share * (reach[1 - side, i] - reach[side, i]))
            passed += share * rows[i]
    gap = (extreme - inner) / max(passed - 1, 1.0) if extreme > inner else fallback
    gap = max(gap, 4 * np.spacing(abs(extreme)), _TINY)
    return limit if sign * limit - extreme < END_ROWS * gap else sign * (extreme + gap)


@compiled()
def _quantile_edges(ends: Floats, rows: Floats, start: float, end: float) -> Floats:
    total = 0.0
    for each in rows:
        total += each
    count = int(min(max(_QUANTILES[0] * np.sqrt(total), _QUANTILES[1]), _QUANTILES[2]))
    edges, size, passed, level = np.empty(count + 1), 1, 0.0, 1
    edges[0] = start
    for i in range(len(rows) - 1):
        passed, edge = passed + rows[i], ends[1, i] + (ends[0, i + 1] - ends[1, i]) / 2
        while level < count and passed >= total * np.sin(np.pi * level / (2 * count)) ** 2:
            level += 1
            if edges[size - 1] < edge < end:
                edges[size], size = edge, size + 1
    edges[size] = end
    return edges[: size + 1]


@compiled()
def _refined(coarse: Floats, ends: Floats, integer: bool) -> Floats:
    """The edges with wide cells graded and cut evenly, and none within a cell of the tally."""
    cells, span = len(coarse) - 1, coarse[-1] - coarse[0]
    edges, marks = np.empty(cells * (2 * _GRADES + 2) + _EVEN_CELLS + 1), np.empty(2 * _GRADES + 2)
    edges[0], size, at, last = coarse[0], 1, 0, coarse[0]
    for i in range(cells):
        width, count = coarse[i + 1] - coarse[i], 0
        for side in range(2):
            k = i + 2 * side - 1
            if 0 <= k < cells and width > _GRADED * (coarse[k + 1] - coarse[k]):
                octaves = np.log2(width) - np.log2(coarse[k + 1] - coarse[k]) - 1
                grades = min(int(octaves), _GRADES)
                for step in range(grades):
                    offset = (
                        width / 2 * 2 ** (-octaves * (step + 1 if side else grades - step) / (grades + 1))
                    )
                    marks[count], count = coarse[i + 1] - offset if side else coarse[i] + offset, count + 1
        marks[count] = coarse[i + 1]
        for mark in marks[: count + 1]:
            pieces = max(int(np.ceil((mark - last) / span * _EVEN_CELLS)), 1)
            for piece in range(1, pieces + 1):
                edge = last + (mark - last) * piece / pieces
                edge = np.floor(edge) + 0.5 if integer else edge
                while at < ends.shape[1] - 1 and ends[1, at] < edge:
                    at += 1
                alone = at == ends.shape[1] - 1 or ends[1, at] < ends[0, at + 1]
                least = max(4 * np.spacing(abs(edge)), _TINY)
                if edges[size - 1] + least < edge < coarse[-1] - least and not (
                    alone and ends[0, at] < edge <= ends[1, at]
                ):
                    edges[size], size = edge, size + 1
            last = mark
    edges[size] = coarse[-1]
    return edges[: size + 1]


@compiled()
def _folds(
    edges: Floats, reach: Floats, weights: Floats, lumps: Floats, rounded: Flags
) -> tuple[Floats, Floats]:
    """Each fold's mass in each cell, of shape (cells, 4); and the step of any rounding in each cell."""
    cells, total = len(edges) - 1, 0.0
    folds, steps, shares, at = np.zeros((cells, _FOLDS)), np.zeros(cells), np.empty(_FOLDS), 0
    for weight in weights:
        total += weight
    for i in range(len(weights)):
        drawn = 0.0
        for f in range(_FOLDS):
            many = lumps[i] > _DRAWN_LUMPS
            shares[f] = max(lumps[i] / 4 + np.random.randn() * np.sqrt(lumps[i] / 4), _TINY) if many else 0.0
        for _ in range(int(lumps[i]) if lumps[i] <= _DRAWN_LUMPS else 0):
            shares[int(_FOLDS * np.random.random())] += 1
        for f in range(_FOLDS):
            drawn += shares[f]
        low, high = min(max(reach[0, i], edges[0]), edges[-1]), max(min(reach[1, i], edges[-1]), edges[0])
        while at > 0 and edges[at] > low:
            at -= 1
        while at < cells - 1 and edges[at + 1] <= low:
            at += 1
        for k in range(at, cells):
            part = (min(high, edges[k + 1]) - max(low, edges[k])) / (high - low) if high > low else 1.0
            for f in range(_FOLDS):
                folds[k, f] += weights[i] / total * part * shares[f] / drawn
            steps[k] = max(steps[k], high - low) if rounded[i] else steps[k]
            if edges[k + 1] >= high:
                break
    return folds, steps


@compiled()
def _quantile(level: float, passed: Floats, edges: Floats) -> float:
    low, high = 0, len(passed) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passed[middle] <= level else (low, middle)
    share = (level - passed[low]) / max(passed[high] - passed[low], _TINY)
    return float(edges[low] + min(max(share, 0.0), 1.0) * (edges[high] - edges[low]))


@compiled()
def _bandwidths(edges: Floats, passed: Floats, steps: Floats, rows: float) -> Floats:
    """For each level and kind of kernel in turn, h at the inner edges, as in `diffusion.bandwidths`."""
    cells = len(edges) - 1
    finest = max(diffusion.LEAST_ROWS / rows, diffusion.LEAST_CELLS / cells)
    levels = max(int(np.log2(diffusion.WIDEST_SHARE / finest) / diffusion.LEVEL_OCTAVES), 0) + 3
    h, widths = np.empty((levels * len(KERNELS), cells - 1)), np.empty(cells - 1)
    for level in range(levels):
        share, logs, mass = diffusion.WIDEST_SHARE * 2 ** (-diffusion.LEVEL_OCTAVES * (level - 1)), 0.0, _TINY
        for i in range(cells - 1):
            at = min(max(passed[i + 1], 0.0), 1.0)
            below = at - share * np.tanh(diffusion.TAPER * at / share)
            above = at + share * np.tanh(diffusion.TAPER * (1 - at) / share)
            widths[i] = (_quantile(above, passed, edges) - _quantile(below, passed, edges)) * (
                share / (above - below)
            )
            # The middle half of the rows set the typical width.
            weight = passed[i + 2] - passed[i] if abs(at - 0.5) < 0.25 else 1e-9
            logs, mass = logs + weight * np.log(widths[i] + _TINY), mass + weight
        typical = np.exp(logs / mass)
        for kind in range(len(KERNELS)):
            adaptivity = KERNELS[kind][0]
            for i in range(cells - 1):
                own = (
                    widths[i]
                    if adaptivity == 1
                    else np.sqrt(typical) * np.sqrt(widths[i])
                    if adaptivity
                    else typical
                )
                h[level * len(KERNELS) + kind, i] = max(own, STEP_BANDWIDTH * max(steps[i], steps[i + 1]))
    return h


@compiled()
def _fit_model(model: int, edges: Floats, stack: Floats, out: Floats) -> None:
    """For each column of masses, the likeliest law whose log density is linear in two terms."""
    cells = len(stack)
    terms, offsets, fitted = np.zeros((2, cells)), np.empty(cells), np.empty(cells)
    mean, spread, start = 0.0, 0.0, (0.0, -0.5)
    for i in range(cells):
        centre = edges[i] + (edges[i + 1] - edges[i]) / 2
        terms[0, i] = np.log(centre) if model == _LOGNORMAL else centre
        offsets[i] = np.log(edges[i + 1] - edges[i]) - (terms[0, i] if model == _LOGNORMAL else 0.0)
        mean += stack[i, 0] * terms[0, i]
    for i in range(cells):
        spread += stack[i, 0] * (terms[0, i] - mean) ** 2
    spread = max(np.sqrt(spread), 1e-100 * abs(terms[0, -1] - terms[0, 0]), _TINY)
    for i in range(cells):
        if model == _GAMMA:
            terms[0, i], terms[1, i] = terms[0, i] / mean, np.log(terms[0, i]) - np.log(mean)
        else:
            terms[0, i] = (terms[0, i] - mean) / spread
            terms[1, i] = terms[0, i] ** 2
    if model == _GAMMA:
        start = -(min(mean / spread, 1e3) ** 2), min(mean / spread, 1e3) ** 2 - 1
    a, b = start
    for m in range(stack.shape[1]):
        best, da, db = -np.inf, 0.0, 0.0
        for _ in range(_NEWTON_STEPS):
            top, total, likelihood = -np.inf, 0.0, 0.0
            for i in range(cells):
                fitted[i] = offsets[i] + (a + da) * terms[0, i] + (b + db) * terms[1, i]
                top = max(top, fitted[i])
            for i in range(cells):
                likelihood += stack[i, m] * (fitted[i] - top)
                fitted[i] = np.exp(max(fitted[i] - top, -200.0))
                total += fitted[i]
            if not likelihood - np.log(total) > best:
                da, db = da / 4, db / 4
                continue
            best, a, b = likelihood - np.log(total), a + da, b + db
            u, v, uu, uv, vv, du, dv = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
            for i in range(cells):
                out[i, m] = fitted[i] / total
                u, v = u + out[i, m] * terms[0, i], v + out[i, m] * terms[1, i]
            for i in range(cells):
                x, y = terms[0, i] - u, terms[1, i] - v
                uu, uv, vv = uu + out[i, m] * x * x, uv + out[i, m] * x * y, vv + out[i, m] * y * y
                du, dv = du + stack[i, m] * x, dv + stack[i, m] * y
            determinant = max(uu * vv - uv * uv, 1e-12 * uu * vv, _TINY)
            da, db = (vv * du - uv * dv) / determinant, (uu * dv - uv * du) / determinant
            if not da * du + db * dv > 1e-10:
                break


@compiled()
def _best_cut(edges: Floats, passed: Floats, start: int, end: int) -> tuple[int, float]:
    """The edge that best parts a bin in two, and what that gains in log-likelihood a row."""
    mass, width, cut, best = passed[end] - passed[start], edges[end] - edges[start], start, 0.0
    for i in range(start + 1, end if mass > 0 else 0):
        left, right = (passed[i] - passed[start]) / mass, (passed[end] - passed[i]) / mass
        gain = left * np.log(left / max((edges[i] - edges[start]) / width, _TINY) + _TINY)
        gain += right * np.log(right / max((edges[end] - edges[i]) / width, _TINY) + _TINY)
        cut, best = (i, gain) if gain > best else (cut, best)
    return cut, best * mass


@compiled()
def _fit_partition(edges: Floats, stack: Floats, rows: float, out: Floats) -> int:
    """As in `partition`, but by splitting bins in turn. Returns the bins of the last column of masses."""
    cells, penalty = len(stack), np.log(rows + 2) / rows
    passed, cuts, bins = np.zeros(cells + 1), np.zeros(_MOST_BINS + 2, np.int64), 1
    for m in range(stack.shape[1]):
        for i in range(cells):
            passed[i + 1] = passed[i] + stack[i, m]
        cuts[1], bins, k = cells, 1, 0
        while k < bins <= _MOST_BINS:
            cut, gain = _best_cut(edges, passed, cuts[k], cuts[k + 1])
            if gain > penalty:
                for later in range(bins, k, -1):
                    cuts[later + 1] = cuts[later]
                cuts[k + 1], bins = cut, bins + 1
            else:
                k += 1
        # Each edge moves to its best place between its neighbours, or goes.
        start, kept = cuts[0], 0
        for k in range(1, bins + 1):
            end, gain = _best_cut(edges, passed, start, cuts[k + 1]) if k < bins else (cuts[k], np.inf)
            if gain > penalty:
                for i in range(start, end):
                    share = (edges[i + 1] - edges[i]) / (edges[end] - edges[start])
                    out[i, m] = (passed[end] - passed[start]) * share
                start, kept = end, kept + 1
        bins = kept if bins <= _MOST_BINS else bins
    return bins


@compiled()
def _fit(
    candidate: int, edges: Floats, widths: Floats, h: Floats, stack: Floats, rows: float
) -> tuple[Floats, float]:
    """A candidate's masses for each column of a stack, and its parameters. Models come before kernels."""
    cells, columns = stack.shape
    out, kernel, parameters = stack.copy(), candidate - len(MODELS), float(verdict.SMOOTHER_PENALTY)
    if kernel >= 0:
        diffuse(out, widths, h[kernel], diffusion.STEPS)
        if KERNELS[kernel % len(KERNELS)][1] == 4:
            twice = out.copy()
            diffuse(twice, widths, h[kernel], diffusion.STEPS)
            for i in range(cells):
                for m in range(columns):
                    out[i, m] = max(2 * out[i, m] - twice[i, m], 0.0)
    elif candidate == _PARTITION:
        parameters = _fit_partition(edges, stack, rows, out) + 1.0
    elif candidate == _UNIFORM:
        parameters = 0.0
        for i in range(cells):
            for m in range(columns):
                out[i, m] = widths[i]
    else:
        parameters = 2.0
        _fit_model(candidate, edges, stack, out)
    return _normalised(out), parameters


@compiled()
def _normalised(stack: Floats) -> Floats:
    """Each column scaled in place to sum to 1. One with no mass becomes even."""
    for m in range(stack.shape[1]):
        total = 0.0
        for i in range(len(stack)):
            total += stack[i, m]
        for i in range(len(stack)):
            stack[i, m] = stack[i, m] / total if total > 0 else 1 / len(stack)
    return stack


@compiled()
def _cross_validate(
    edges: Floats, widths: Floats, h: Floats, folds: Floats, passed: Floats, rows: float
) -> Floats:
    """Each candidate's minimum-distance score and its merit, as the rows of an array."""
    cells, count = len(folds), len(MODELS) + len(h)
    training, shares = np.empty((cells, _FOLDS)), np.zeros(_FOLDS)
    for i in range(cells):
        for f in range(_FOLDS):
            training[i, f], shares[f] = (
                max(passed[i + 1] - passed[i] - folds[i, f], 0.0),
                shares[f] + folds[i, f],
            )
    training, residuals = _normalised(training), np.empty((count, cells * _FOLDS), np.float32)
    judged, level, before = np.empty((2, count)), -np.inf, -np.inf
    for c in range(count):
        judged[0, c], judged[1, c] = np.inf, -np.inf
    for c in range(count):
        if c > len(MODELS) and (c - len(MODELS)) % len(KERNELS) == 0:
            if level < before - _HOPELESS:
                break
            level, before = -np.inf, level
        if (c in (_LOGNORMAL, _GAMMA) and edges[0] < 0) or (_NORMAL <= c < len(MODELS) and rows < 10):
            continue
        if c == _PARTITION:
            one = training[:, :1].copy()
            if not 1 < _fit_partition(edges, one, rows, one) <= _MOST_BINS:
                continue
        (fits, parameters), likelihood, peaks = _fit(c, edges, widths, h, training, rows), 0.0, 0.0
        for i in range(cells):
            floor = LIKELIHOOD_FLOOR * (passed[i + 1] - passed[i]) + _TINY
            for f in range(_FOLDS):
                residuals[c, i * _FOLDS + f] = fits[i, f] * shares[f] - folds[i, f]
                likelihood += (
                    rows * folds[i, f] * np.log(fits[i, f] * shares[f] + floor) if folds[i, f] else 0.0
                )
                if 0 < i < cells - 1 and abs(passed[i] - 0.5) < 0.49:
                    height = fits[i, f] / widths[i] * (1 - 1e-9)
                    peaks += (
                        height > fits[i - 1, f] / widths[i - 1] and height >= fits[i + 1, f] / widths[i + 1]
                    )
        judged[1, c] = likelihood - parameters - verdict.PEAK_PENALTY * np.log2(1 + peaks / _FOLDS)
        judged[0, c], level = 0.0, max(level, judged[1, c]) if c >= len(MODELS) else level
        for rival in range(c):
            if judged[0, rival] < np.inf:
                mine, theirs = duel(residuals[c], residuals[rival])
                judged[0, c], judged[0, rival] = max(judged[0, c], mine), max(judged[0, rival], theirs)
    return judged


@compiled()
def _finalists(judged: Floats, rows: float) -> tuple[int, int, float]:
    """The likeliest model and kernel that tie for the minimum distance, and the model's weight."""
    least, model, kernel = np.inf, 0, len(MODELS)
    for score in judged[0]:
        least = min(least, score)
    for c in range(judged.shape[1]):
        # One that does not tie is taken only if none of its kind does, and then has no weight.
        judged[1, c] -= 0.0 if judged[0, c] <= least + verdict.TIE / np.sqrt(rows) else 1e12
        model = c if c < len(MODELS) and judged[1, c] > judged[1, model] else model
        kernel = c if c >= len(MODELS) and judged[1, c] > judged[1, kernel] else kernel
    behind = 1 / (1 + abs(judged[1, model] - judged[1, kernel]) / (2 * verdict.MERIT_SCALE)) ** 2
    behind = behind if behind >= verdict.LEAST_WEIGHT else 0.0
    return model, kernel, (1.0 if judged[1, model] > judged[1, kernel] else behind) / (1 + behind)


@compiled()
def _moved(again: tuple[Floats, Floats], weight: float, first: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        for m in range(_REPLICATES):
            total += abs(weight * again[0][i, m] + (1 - weight) * again[1][i, m] - first[i])
    return total / _REPLICATES


@compiled()
def _misfit(mass: Floats, passed: Floats, rows: float) -> float:
    """As in `verdict`: the gap to the rows in blocks of equal mass, where that is beyond noise."""
    worst = 0.0
    for blocks in verdict.MISFIT_BLOCKS:
        gap, noise, fitted, start = 0.0, 0.0, 0.0, 0
        for i in range(len(mass)):
            fitted += mass[i]
            if int(passed[i + 1] * blocks) > int(passed[start] * blocks) or i == len(mass) - 1:
                seen = passed[i + 1] - passed[start]
                gap, noise = gap + abs(fitted - seen), noise + np.sqrt(2 * max(fitted, seen) / (np.pi * rows))
                fitted, start = 0.0, i + 1
        if gap > noise + verdict.MISFIT_SIGMAS * np.sqrt((1 - 2 / np.pi) / rows):
            worst = max(worst, np.sqrt(gap**2 - noise**2))
    return worst


@compiled()
def _estimate(
    edges: Floats, folds: Floats, steps: Floats, rows: float, mass: Floats, noise: Floats, found: Floats
) -> None:
    """Choose, blend and state the error, as `verdict.decide` does."""
    cells = len(folds)
    widths, passed, whole = np.empty(cells), np.zeros(cells + 1), np.zeros((cells, 1))
    for i in range(cells):
        for f in range(_FOLDS):
            whole[i, 0] += folds[i, f]
        widths[i], passed[i + 1] = edges[i + 1] - edges[i], passed[i] + whole[i, 0]
    h = _bandwidths(edges, passed, steps, rows)
    judged = _cross_validate(edges, widths, h, folds, passed, rows)
    model, kernel, weight = _finalists(judged, rows)
    fits = _fit(model, edges, widths, h, whole, rows)[0], _fit(kernel, edges, widths, h, whole, rows)[0]
    first, drawn, gap = np.empty(cells), np.empty((cells, _REPLICATES)), _TINY
    for i in range(cells):
        first[i] = weight * fits[0][i, 0] + (1 - weight) * fits[1][i, 0]
        gap += abs(fits[1][i, 0] - first[i])
        for m in range(_REPLICATES):
            drawn[i, m] = np.random.poisson(first[i] * rows)
    drawn = _normalised(drawn)
    again = _fit(model, edges, widths, h, drawn, rows)[0], _fit(kernel, edges, widths, h, drawn, rows)[0]
    weight *= 1 - min(_moved(again, weight, first) / gap, verdict.MOST_GUARD) * weight
    for i in range(cells):
        mass[i], mean, squares = weight * fits[0][i, 0] + (1 - weight) * fits[1][i, 0], 0.0, 0.0
        for m in range(_REPLICATES):
            each = weight * again[0][i, m] + (1 - weight) * again[1][i, m]
            mean, squares = mean + each / _REPLICATES, squares + each * each
        noise[i] = np.sqrt(max(squares - _REPLICATES * mean * mean, 0.0) / (_REPLICATES - 1))
    moved, misfit = verdict.BIAS_FACTOR * _moved(again, weight, first), _misfit(mass, passed, rows)
    found[0] = np.sqrt(moved**2 + verdict.SELECTION_ERROR**2 / rows + misfit**2)
    found[1], found[2], found[3], found[4], found[5] = (
        model,
        kernel,
        weight,
        judged[0, model],
        judged[0, kernel],
    )


@compiled()
def _grown(array: Floats, size: int) -> Floats:
    if size <= array.shape[1]:
        return array
    larger = np.zeros((len(array), 2 * size))
    for k in range(len(array)):
        for i in range(array.shape[1]):
            larger[k, i] = array[k, i]
    return larger


@compiled()
def smooth_groups(
    starts: Ints, cells: Floats, rounded: Flags, limits: Floats, integer: Flags, seeds: Ints
) -> tuple[Ints, Floats, Floats]:
    """Each group's smooth density, on cells of its own.

    The rows of `cells` are the least and greatest value, the two ends of the reach, the rows, the weights and
    the lumps. Those of `limits` are each group's lower and upper limit, and a gap to use beside a lone value.
    Returns where each group's new cells start; their lower and upper edges, masses and standard errors; and
    for each group the error, the model, the kernel, the model's weight and the two's scores.
    """
    onto, out, found = np.zeros(len(starts), np.int64), np.zeros((4, 0)), np.zeros((len(starts) - 1, 6))
    for g in range(len(starts) - 1):
        own, onto[g + 1] = cells[:, starts[g] : starts[g + 1]], onto[g]
        if not own.shape[1]:
            continue
        np.random.seed(seeds[g])
        start = _outer_edge(own[2:4], own[4], np.int64(-1), limits[0, g], limits[2, g])
        end = _outer_edge(own[2:4], own[4], np.int64(1), limits[1, g], limits[2, g])
        if integer[g]:
            start, end = (
                max(np.floor(start + 0.5) - 0.5, limits[0, g]),
                min(np.ceil(end - 0.5) + 0.5, limits[1, g]),
            )
        edges = _refined(_quantile_edges(own[:2], own[4], start, end), own[:2], integer[g])
        folds, steps = _folds(edges, own[2:4], own[5], own[6], rounded[starts[g] : starts[g + 1]])
        total, squares = 0.0, 0.0
        for i in range(own.shape[1]):
            total += own[5, i]
        for i in range(own.shape[1]):
            squares += (own[5, i] / total) ** 2 / own[6, i]
        first, past = onto[g], onto[g] + len(folds)
        out, onto[g + 1] = _grown(out, past), past
        for i in range(len(folds)):
            out[0, first + i], out[1, first + i] = edges[i], edges[i + 1]
        _estimate(edges, folds, steps, 1 / squares, out[2][first:past], out[3][first:past], found[g])
    return onto, out[:, : onto[-1]].copy(), found


@compiled()
def cut_at_points(
    groups: Ints, lower: Floats, upper: Floats, own: Ints, points: Floats
) -> tuple[Ints, Floats, Ints]:
    """Each group's cells, cut at its points and extended to them, as in `Axis.of`. Returns where each group's
    new cells start, their two edges, and each point's cell."""
    cuts = np.empty((2, len(lower) + 2 * len(points) + len(groups)))
    onto, places, size = np.zeros(len(groups), np.int64), np.empty(len(points), np.int64), 0
    for g in range(len(groups) - 1):
        i, k, last, on_point = groups[g], own[g], np.nan, False
        past = groups[g + 1] + (groups[g + 1] > groups[g])
        while i < past or k < own[g + 1]:
            edge = np.inf if i == past else lower[i] if i < groups[g + 1] else upper[i - 1]
            point = points[k] if k < own[g + 1] else np.inf
            cut = min(edge, point)
            if cut > (np.nextafter(last, np.inf) if on_point else last):
                cuts[0, size], cuts[1, size], size = last, cut, size + 1
            i, last, on_point = i + (edge == cut), cut, point == cut
            if on_point:
                cuts[0, size], cuts[1, size], places[k], size, k = cut, cut, size, size + 1, k + 1
        onto[g + 1] = size
    return onto, cuts[:, :size].copy(), places
