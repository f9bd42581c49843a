"""Holds verdicts and estimates against the true concepts, and answers a run's questions."""

import csv
import io
import subprocess


def misnamed(metrics):
    """How many true values with at least 20 test pictures are most often read as another."""
    test = metrics["test"]
    tables = [own["confusion"] for own in test.get("concepts", {}).values()] or [test["confusion"]]
    rows = [(value, row) for table in tables for value, row in enumerate(table)]
    return sum(sum(row) >= 20 and max(row) > row[value] for value, row in rows)


def estimates(runs):
    """For each run with an estimate: it, the test figure, and whether the interval holds that."""
    given = [(m["naming"]["estimate"], m["test"]) for m in runs]
    pairs = [(e, test[e["of"]]) for e, test in given if "of" in e]
    return [(e, true, e["low"] <= true <= e["high"]) for e, true in pairs]


def answer(nesy, run, manifest):
    """Fills in the run's questions from the manifest's column z. None if it has none."""
    with manifest.open() as file:
        truth = {(manifest.parent / r["image"]).resolve(): r["z"] for r in csv.DictReader(file)}
    command = [nesy, "audit", run, "--format", "csv"]
    asked = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = list(csv.DictReader(io.StringIO(asked)))
    if all(row["z"] for row in rows):
        return None
    path = run.with_suffix(".csv")
    with path.open("w") as file:
        writer = csv.DictWriter(file, ["image", "z"])
        writer.writeheader()
        writer.writerows(r | dict(z=truth[(manifest.parent / r["image"]).resolve()]) for r in rows)
    return path
