"""Whole tables: the changes that are found, the false alarms, and the time and memory, beside peers.

    python benchmarks/profiles.py --data DIR --peers PYTHON [--cases CASE...]

The table is that of table_data.py. `planted` and `quiet` compare days of 10^5 rows with a merged week.
`speed` times whole processes on 10^5 and 5·10^6 rows (1.6 GB), and `wide` on 2,000 columns. PYTHON has the
packages in table-peers.txt.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import HERE, measure, race

CASES = ["speed", "wide", "planted", "quiet"]
"""The timed ones come first, since a child's peak memory starts from its parent's."""
SCHEFFE = Path(sys.executable).with_name("scheffe")
ROWS, WEEK, QUIET_DAYS, PEERS_QUIET_DAYS = 10**5, 7, 100, 5
WIDE = """
import sys, pyarrow as pa, pyarrow.parquet as pq, table_data
parts = [table_data.day(10**5, 0, part=part) for part in range(34)]
columns = {f"{name}_{k}": part[name] for k, part in enumerate(parts) for name in part.column_names}
pq.write_table(pa.table(dict(list(columns.items())[:2000])), sys.argv[1], row_group_size=25_000)
"""


def day_file(data, rows, number, *changes):
    path = data / f"{'-'.join(map(str, (rows, number, *changes)))}.parquet"
    if not path.exists():
        subprocess.run(
            [sys.executable, HERE / "table_data.py", str(rows), str(number), path, *changes], check=True
        )
    return path


def speed(data, peers, output):
    for rows, peer in ((ROWS, "whylogs"), (5 * 10**6, "duckdb")):
        path = day_file(data, rows, 0)
        commands = {
            "scheffe": [SCHEFFE, "profile", path, "-o", output],
            peer: [peers, HERE / "table_peers.py", peer, path],
        }
        race(f"{rows:,} rows of 60 columns", commands, 3)


def wide(data, peers, output):
    if not (path := data / "wide.parquet").exists():
        subprocess.run([sys.executable, "-c", WIDE, path], check=True, cwd=HERE)
    seconds, mebibytes = measure([SCHEFFE, "profile", path, "-o", output])
    print(f"\n{ROWS:,} rows of 2,000 columns: {seconds:.0f} s, {mebibytes:.0f} MiB")


def first_week():
    import table_data

    import scheffe

    return [scheffe.profile(table_data.day(ROWS, number)) for number in range(WEEK)]


def peers_drift(data, peers, days):
    """Each peer's drifted columns on each day. Evidently takes most of a minute a day, so their baseline is
    one."""
    files = [day_file(data, ROWS, 0), *days]
    for name in ("evidently", "whylogs"):
        done = subprocess.run(
            [peers, HERE / "table_peers.py", f"{name}-drift", *files], check=True, capture_output=True
        )
        yield name, json.loads(done.stdout.splitlines()[-1])


def planted(data, peers, output):
    from table_data import CHANGES

    import scheffe

    day = day_file(data, ROWS, WEEK, *CHANGES)
    ours = scheffe.compare(scheffe.merge(first_week()), scheffe.profile(day))
    named = {"scheffe": [[*ours.changed, *(pair.columns for pair in ours.pairs)]]}
    print("\nPlanted changes")
    for name, (flagged,) in (named | dict(peers_drift(data, peers, [day]))).items():
        found = [change for change, place in CHANGES.items() if place in flagged]
        others = [each for each in flagged if each not in CHANGES.values()]
        print(f"  {name:10} finds {len(found)}: {', '.join(found)}. It also flags {others}")


def quiet(data, peers, output):
    import table_data

    import scheffe

    week, alarms = first_week(), 0
    for number in range(WEEK, WEEK + QUIET_DAYS):
        today = scheffe.profile(table_data.day(ROWS, number))
        alarms += scheffe.compare(scheffe.merge(week), today).differs
        week = [*week[1:], today]
    print(f"\nQuiet days\n  scheffe    {alarms} of {QUIET_DAYS} have any finding")
    for name, flagged in peers_drift(
        data, peers, [day_file(data, ROWS, WEEK + k) for k in range(PEERS_QUIET_DAYS)]
    ):
        columns = sum(map(len, flagged)) / len(flagged)
        print(f"  {name:10} {sum(map(bool, flagged))} of {len(flagged)}, with {columns:.1f} columns a day")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="where the tables are kept")
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="the peers' interpreter")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    arguments.data.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        for case in (speed, wide, planted, quiet):
            if case.__name__ in arguments.cases:
                case(arguments.data.resolve(), arguments.peers, Path(scratch) / "profile.zarr")


if __name__ == "__main__":
    main()
