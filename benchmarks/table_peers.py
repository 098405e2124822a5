"""The programs that profiles.py runs beside scheffe: `table_peers.py PEER FILE...`.

whylogs needs NumPy 1, so they run in an environment of their own. Each imports its own libraries.
"""

import json
import os
import sys

os.environ |= {"DO_NOT_TRACK": "1", "WHYLOGS_NO_ANALYTICS": "1"}


def summarize(path):
    import duckdb

    return len(duckdb.execute("SUMMARIZE SELECT * FROM read_parquet(?)", [path]).fetchall())


def whylogs_profile(path):
    import pandas as pd
    import whylogs

    return whylogs.log(pd.read_parquet(path)).view()


def whylogs_drift(baseline, *days):
    """For each day, the columns that its default tests call drifted."""
    from whylogs.viz.drift.column_drift_algorithms import calculate_drift_scores

    usual = whylogs_profile(baseline)
    scores = (calculate_drift_scores(whylogs_profile(day), usual, with_thresholds=True) for day in days)
    return [
        [name for name, own in each.items() if own and own["drift_category"] == "DRIFT"] for each in scores
    ]


def evidently_drift(baseline, *days):
    """The same for its drift preset. It refuses an empty column, and would train a model on each
    identifier."""
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset

    def read(path):
        table = pd.read_parquet(path)
        return table.drop(columns=[name for name in table if name == "empty" or name.endswith("_id")])

    def drifted(metric):
        config = metric["config"]
        return (
            metric["value"] < config["threshold"]
            if "p_value" in config["method"]
            else metric["value"] >= config["threshold"]
        )

    usual = read(baseline)
    reports = (Report([DataDriftPreset()]).run(read(day), usual).dict()["metrics"] for day in days)
    return [
        [own["config"]["column"] for own in each if "column" in own["config"] and drifted(own)]
        for each in reports
    ]


if __name__ == "__main__":
    peers = {
        "duckdb": summarize,
        "whylogs": lambda path: len(whylogs_profile(path).serialize()),
        "whylogs-drift": whylogs_drift,
        "evidently-drift": evidently_drift,
    }
    print(json.dumps(peers[sys.argv[1]](*sys.argv[2:])))
