"""`--from` and `--to`: what is refused, and ranges that `run` takes through real Prefect flows."""

from pathlib import Path

import pytest

import scheffe

JOB = 'source = "{date}.csv"\noutput = "{date}.zarr"\nmethod = "histogram"\n[drift]\nfail_above = 0.5\n'


@pytest.mark.parametrize("command", ["run", "submit"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("job.toml --from 2024-03-01", "needs both --from and --to"),
        ("job.toml --to 2024-03-01", "needs both --from and --to"),
        ("job.toml --from 2024-03-02 --to 2024-03-01", "--to 2024-03-01 is before --from 2024-03-02"),
        ("job.toml --from 2024-03-01 --date 2024-03-01", "either --date"),
        ("job.toml --from 2024-03-01 --to 2024-03-02 --date 2024-03-01", "either --date"),
        ("job.toml --from 2021-06-05 --to 2024-03-01", "1,001 days, and a range has at most 1,000"),
        ("job.toml --from 0001-01-01 --to 0001-01-02", "Check the year"),
        ("same.toml --from 2024-03-01 --to 2024-03-02", "same.toml names no day"),
        ("none.toml --from 2024-03-01 --to 2024-03-02", "Cannot read none.toml"),
    ],
)
def test_bad_ranges(cli, command, arguments, message):
    Path("job.toml").write_text(JOB)
    Path("same.toml").write_text(JOB.replace("{date}", "rows"))
    assert message in cli(f"{command} {arguments}", status=2).err


def land(starts):
    """Write the job, and for each day of March that is a key, 300 rows that count up from its value."""
    Path("job.toml").write_text(JOB)
    for day, start in starts.items():
        rows = "".join(f"{start + row / 7}\n" for row in range(300))
        Path(f"2024-03-0{day}.csv").write_text(f"x\n{rows}")


def baselines():
    found = {
        store.stem: scheffe.open(store).summary()["drift"]["baseline"] for store in Path().glob("2*.zarr")
    }
    return {day: baseline and Path(baseline).stem for day, baseline in found.items()}


def test_drift_and_bad_input_do_not_stop_the_later_days(prefect_server, cli):
    land({1: 0, 2: 1000, 4: 1000})
    told = cli("run job.toml --from 2024-03-01 --to 2024-03-04", status=2)
    assert baselines() == {"2024-03-01": None, "2024-03-02": "2024-03-01", "2024-03-04": "2024-03-02"}
    assert told.out.count("300 rows used") == 2
    assert "\n2024-03-03: No such file" in told.err
    assert told.err.endswith("Error: 2024-03-03 had bad input. 2024-03-02 drifted.\n")


def test_a_fault_stops_the_range_and_says_how_to_resume(prefect_server, cli, monkeypatch):
    from scheffe.flows import steps
    from scheffe.pipeline.jobs import runs

    def write_until_full(record, output, *more, write=runs.write_record):
        if output.endswith("02.zarr"):
            raise OSError("The disk is full.")
        write(record, output, *more)

    land({1: 0, 2: 0, 3: 0})
    monkeypatch.setattr(runs, "write_record", write_until_full)
    monkeypatch.setattr(steps, "RETRY_SECONDS", [0])
    told = cli("run job.toml --from 2024-03-01 --to 2024-03-03", status=1).err
    assert ("2024-03-02: The disk is full." in told, list(baselines())) == (True, ["2024-03-01"])
    assert told.endswith("Resume it with --from 2024-03-02 --to 2024-03-03.\n")
