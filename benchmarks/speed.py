"""Wall time and peak memory of whole `scheffe fit` processes, beside their peers'.

    python benchmarks/speed.py --data DIR [--cases CASE...]

`one` and `two` fit that many columns of 40 Parquet files of 10^7 rows (6 GiB), and of a tenth of them.
`kdepy`, `groups`, `grenander`, `inputs` and `delta` fit 10^8 rows: beside KDEpy; with and without a thousand
groups; by `grenander` and by `auto`; stored in other ways; and as a Delta table. `hours` fits 960 groups in
700,000 rows, and `named` 240 groups of two columns by each method. `single` fits one large file on all the
cores and on one, `year` merges 365 daily stores, and `start` times small commands.
DIR is filled on the first run.
"""

# A child's peak memory starts from its parent's, so this script loads only the standard library.
import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

HERE = Path(__file__).parent
COLUMNS = {"one": ["x"], "two": ["x", "y"]}
CASES = [
    *COLUMNS,
    "kdepy",
    "groups",
    "grenander",
    "inputs",
    "delta",
    "hours",
    "named",
    "single",
    "year",
    "start",
]
INPUTS = ["zstd", "dictionary", "float32", "nulls", "sorted", "weights", "csv"]
NAMED = ["histogram", "tree", "kernel", "transformed-kernel", "nearest-neighbour", "birge"]
NAMED += ["variable-kernel", "polynomial-bandwidth", "block-decreasing"]
MOST_MEMORY = 16 * 2**30
PEERS = ["dask-histogram", "decode"]
RSS_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))


def measure(command):
    """Run one process to its end."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with TemporaryFile("w+") as log:
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log, preexec_fn=cap) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command[:3]))} failed:\n{log.read()}")
    return Cost(seconds, usage.ru_maxrss / RSS_UNITS_PER_MIB)


def race(title, commands, runs):
    """Run the commands in turn, and print each one's median cost and the first one's over it."""
    # The first round is not counted: it fills the page cache, and Python's and numba's caches.
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs + 1)][1:]
    costs = {
        name: Cost(*map(median, zip(*(each[name] for each in rounds), strict=True))) for name in commands
    }
    first, ours = next(iter(costs.items()))
    print(f"\n{title}")
    for name, cost in costs.items():
        ratios = f"{ours.seconds / cost.seconds:.2f} in time, {ours.mebibytes / cost.mebibytes:.2f} in memory"
        against = "" if name == first else f"   {first} over this: {ratios}"
        print(f"  {name:16}{cost.seconds:7.2f} s{cost.mebibytes:7.0f} MiB{against}", flush=True)
    return costs


def table_files(data, table):
    subprocess.run([sys.executable, HERE / "speed_data.py", table, data / table], check=True)
    return sorted((data / table).glob("part-*.csv" if table.endswith("csv") else "part-*.parquet"))


def fit_command(files, columns, output):
    options = [word for column in columns for word in ("-c", column)]
    return [Path(sys.executable).with_name("scheffe"), "fit", *files, *options, "-o", output]


def peer_command(peer, files, columns):
    return [
        HERE.parent / ".venv/speed-peers/bin/python",
        HERE / "speed_peers.py",
        peer,
        ",".join(columns),
        *files,
    ]


def columns_case(files, columns, output, runs):
    def race_on(part):
        commands = {"scheffe": fit_command(part, columns, output)}
        commands |= {peer: peer_command(peer, part, columns) for peer in PEERS}
        return race(f"{' and '.join(columns)}, {len(part)} files", commands, runs)

    tenth, whole = race_on(files[: len(files) // 10]), race_on(files)
    further = {name: whole[name].seconds - tenth[name].seconds for name in whole}
    growth = whole["scheffe"].mebibytes / tenth["scheffe"].mebibytes
    print(f"  scheffe's peak over that at a tenth: {growth:.2f}")
    print(f"  its time for the further rows over decoding them: {further['scheffe'] / further['decode']:.2f}")


def groups_case(files, output, runs):
    command = fit_command(files, ["x"], output)
    race(
        f"x by group, {len(files)} files",
        {"grouped": [*command, "--by", "group"], "ungrouped": command},
        runs,
    )


def hours_case(files, output, runs):
    command = fit_command(files, ["latency_ms"], output)
    grouped = [*command, "--by", "endpoint", "--by", "region", "--by", "ts:1h"]
    race("latency_ms by endpoint, region and hour", {"grouped": grouped, "ungrouped": command}, runs)
    measure(grouped)
    stored = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    source = files[0].stat().st_size
    print(f"  store {stored / 1e6:.1f} MB, the source {source / 1e6:.1f} MB: {stored / source:.2f} times")


def named_case(files, output):
    """One run of each, between two of `auto`, since they are long. A small fit first fills the caches."""
    command = [*fit_command(files, ["latency_ms", "bytes"], output), "--by", "region", "--by", "ts:30min"]
    print("\n240 groups of two columns")
    for method in NAMED:
        measure([*command, "--method", method, "--where", "ts < 2024-03-01T02:30"])
    after = measure(command).seconds
    for method in NAMED:
        seconds = measure([*command, "--method", method]).seconds
        before, after = after, measure(command).seconds
        auto = (before + after) / 2
        print(f"  {method:22}{seconds:6.1f} s, over auto's {auto:.1f} s: {seconds / auto:.2f}", flush=True)


def single_case(data, output, runs):
    for name in ("one csv", "one row group"):
        command = fit_command(table_files(data, name), ["x"], output)
        race(name, {"all cores": command, "one core": ["taskset", "--cpu-list", "0", *command]}, runs)


def year_case(files, output, runs):
    script = "from sys import argv\nfrom scheffe import fit\n"
    script += "for i, day in enumerate(argv[2:]): fit(day).save(f'{argv[1]}{i}')"
    measure([sys.executable, "-c", script, output.with_name("day"), *files])
    stores, fit = sorted(output.parent.glob("day*")), fit_command(files, ["x"], output)
    commands = {
        f"merge {count}": [fit[0], "merge", *stores[:count], "-o", output] for count in (len(stores), 90, 30)
    }
    race(f"{len(stores)} daily stores", commands | {"fit their rows": fit}, runs)


def grenander_case(files, output, runs):
    command = fit_command(files, ["y"], output)
    race(f"y, {len(files)} files", {"grenander": [*command, "--method", "grenander"], "auto": command}, runs)


def kdepy_case(files, output, runs):
    commands = {"scheffe": fit_command(files, ["x"], output), "KDEpy": peer_command("KDEpy", files, ["x"])}
    race(f"x, {len(files)} files", commands, runs)


def inputs_case(data, output, runs):
    plain = fit_command(table_files(data, "plain")[:10], ["x"], output)
    for name in INPUTS:
        files, read = table_files(data, name), ["x", "w"] if name == "weights" else ["x"]
        command = fit_command(files, ["x"], output) + (["--weight", "w"] if name == "weights" else [])
        race(name, {"scheffe": command, "plain": plain, "decode": peer_command("decode", files, read)}, runs)


def delta_case(data, output, runs):
    files, table = table_files(data, "plain")[:10], output.with_name("delta")
    table.mkdir()
    for file in files:
        shutil.copy(file, table)
    measure(
        [sys.executable, "-c", "import sys, deltalake; deltalake.convert_to_deltalake(sys.argv[1])", table]
    )
    commands = {"Delta": fit_command([table], ["x"], output), "plain": fit_command(files, ["x"], output)}
    race(f"x, {len(files)} files, through a Delta log", commands, runs)
    shutil.rmtree(table)


def start_case(output, runs):
    shutil.copy(HERE.parent / "examples/flights.py", output.parent)
    measure([sys.executable, output.with_name("flights.py")])
    fit = fit_command([output.with_name("flights.parquet")], ["dep_delay"], output)
    peer = {"import xarray": [sys.executable, "-c", "import xarray"]}
    for name, command in {"--help": [fit[0], "--help"], "fit": fit, "show": [fit[0], "show", output]}.items():
        race(name, {"scheffe": command} | peer, runs)
    fresh = ["env", f"NUMBA_CACHE_DIR={output.with_name('numba')}", *fit]
    first, second = measure(fresh).seconds, measure(fresh).seconds
    print(f"\nfit with numba's cache cold {first:.2f} s, then {second:.2f} s: {first / second:.2f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="where the tables are kept")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each program; default: 3")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        output = Path(scratch) / "estimate.zarr"
        for case in arguments.cases:
            if case == "groups":
                groups_case(table_files(arguments.data, "groups"), output, arguments.runs)
            elif case == "kdepy":
                kdepy_case(table_files(arguments.data, "plain")[:10], output, arguments.runs)
            elif case == "inputs":
                inputs_case(arguments.data, output, arguments.runs)
            elif case == "delta":
                delta_case(arguments.data, output, arguments.runs)
            elif case == "hours":
                hours_case(table_files(arguments.data, "requests"), output, arguments.runs)
            elif case == "named":
                named_case(table_files(arguments.data, "sized requests"), output)
            elif case == "single":
                single_case(arguments.data, output, arguments.runs)
            elif case == "year":
                year_case(table_files(arguments.data, "days"), output, arguments.runs)
            elif case == "start":
                start_case(output, arguments.runs)
            elif case == "grenander":
                grenander_case(table_files(arguments.data, "plain")[:10], output, arguments.runs)
            else:
                columns_case(table_files(arguments.data, "plain"), COLUMNS[case], output, arguments.runs)


if __name__ == "__main__":
    main()
