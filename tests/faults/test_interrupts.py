"""Ctrl-C, which a terminal sends to every process of a command."""

import os
import signal
from contextlib import suppress

import psutil
import pytest
from faults.stack import Gate, contents, until

import scheffe


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("line", ["fit lake -o results/out.zarr", "run job.toml"])
def test_it_leaves_the_last_result_and_no_process(lake, stack, line):
    scheffe.fit([1.0, 2.0], method="histogram").save("results/out.zarr")
    (stack.folder / "job.toml").write_text('source = "lake"\noutput = "results/out.zarr"\n')
    before, gate = contents("results"), Gate(lake / "3.parquet")
    command = stack.scheffe(line)
    gate.reached()
    family = command.family()
    os.killpg(command.pid, signal.SIGINT)
    command.fails(1, "Aborted")
    until(lambda: not any(map(running, family)))
    assert contents("results") == before
