"""TensorBoard's own readers find a run's log.csv in its event files. NESY names the program."""

import csv
import json
import os
import signal
import struct
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
import tensorboard_data_server
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.data.grpc_provider import GrpcDataProvider, make_stub
from tensorboard.data.provider import DataProvider

ROOT = Path(__file__).resolve().parents[2]
NESY = Path(os.environ.get("NESY", ROOT / "build/nesy")).resolve()
MOST_POINTS = 1_000_000

DIGITS = (
    "conf/mnadd-half.cfg",
    "data={ train_examples = 67; validation_examples = 21; test_examples = 70; }",
    "train={ batch = 11; epochs = 3; }",
    "model.channels=[4, 8]",
)
PROXY = "egp.proxy={ channels = [4, 8]; epochs = 3; batch = 16; umap_epochs = 30; }"
NO_PROXY = 'egp={ mode = "off"; align = false; }'
SCENES = (
    "conf/neurorule-planted.cfg",
    "data={ train_scenes = 29; validation_scenes = 7; test_scenes = 9; }",
    "rules={ count = 48; min_cost = 0.0; }",
    "train={ epochs = 3; batch = 7; }",
)

Curves = dict[str, list[tuple[int, float]]]


def command(run: Path, config: str, *settings: str) -> list[str]:
    """A setting that begins with two dashes is a flag."""
    words = [str(NESY), "train", str(ROOT / config), "--out", str(run), "--set", "threads=1"]
    for setting in settings:
        words += [setting] if setting.startswith("--") else ["--set", setting]
    return words


def train(run: Path, *settings: str) -> None:
    subprocess.run(command(run, *settings), check=True, timeout=120)


def eventually(holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 30
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def log_rows(run: Path) -> list[dict[str, str]]:
    log = run / "log.csv"
    return list(csv.DictReader(log.read_text().splitlines())) if log.exists() else []


def interrupt(run: Path, rows: int, by: signal.Signals, *settings: str) -> int:
    """Trains until the log has so many rows, and returns the exit status."""
    with subprocess.Popen(command(run, *settings)) as job:
        try:
            assert eventually(lambda: len(log_rows(run)) >= rows)
        finally:
            job.send_signal(by)
    return job.returncode


def single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def expected_curves(run: Path) -> Curves:
    curves: Curves = defaultdict(list)
    side_models: Counter[str] = Counter()
    for row in log_rows(run):
        phase, step = row.pop("phase"), int(row.pop("step"))
        model = "train"
        if phase in ("proxy", "plain"):
            side_models[phase] += row["epoch"] == "1"
            model = phase if side_models[phase] == 1 else f"{phase}-{side_models[phase]}"
        for column, cell in row.items():
            if cell:
                curves[f"{model}/{column}"].append((step, single(float(cell))))
    if not (run / "metrics.json").exists():
        return dict(curves)
    metrics = json.loads((run / "metrics.json").read_text())

    def add(tag: str, value: object) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                add(f"{tag}/{key}", inner)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            curves[tag].append((metrics["train"]["kept_step"], single(value)))

    for split in ("validation", "test", "ood1", "ood2"):
        for key, value in metrics.get(split, {}).items():
            add(f"final_{split}{'_' if isinstance(value, dict) else '/'}{key}", value)
    return dict(curves)


@contextmanager
def data_server(logdir: Path, port_file: Path) -> Iterator[DataProvider]:
    """The reader that `tensorboard` starts by default."""
    words = [tensorboard_data_server.server_binary(), "--logdir", logdir, "--host", "127.0.0.1"]
    words += ["--port", "0", "--port-file", port_file, "--reload", "0"]
    words += ["--samples-per-plugin", "scalars=all"]
    with subprocess.Popen(words) as server:
        try:
            assert eventually(lambda: port_file.exists() and port_file.read_text().endswith("\n"))
            address = f"127.0.0.1:{int(port_file.read_text())}"
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield GrpcDataProvider(address, make_stub(channel))
        finally:
            server.terminate()


def served_curves(provider: DataProvider, name: str) -> Curves:
    runs = provider.read_scalars(
        RequestContext(), experiment_id="", plugin_name="scalars", downsample=MOST_POINTS
    )
    tags = runs.get(name, {})
    return {tag: [(p.step, p.value) for p in points] for tag, points in tags.items() if points}


class Readers:
    """TensorBoard's three readers. Each keeps what it has read."""

    def __init__(self, run: Path, server: DataProvider) -> None:
        self.run, self.server = run, server
        self.accumulator = EventAccumulator(str(run), {"scalars": 0})
        self.multiplexer = EventMultiplexer(tensor_size_guidance={"scalars": 0})

    def assert_curves(self, expected: Curves) -> None:
        self.accumulator.Reload()
        tags = self.accumulator.Tags()["scalars"]
        found = {tag: [(p.step, p.value) for p in self.accumulator.Scalars(tag)] for tag in tags}
        assert {tag: points for tag, points in found.items() if points} == expected

        self.multiplexer.AddRunsFromDirectory(str(self.run.parent)).Reload()
        slow = MultiplexerDataProvider(self.multiplexer, str(self.run.parent))
        assert served_curves(slow, self.run.name) == expected
        # Its Time Series page fails on an image tag with no points.
        images = slow.list_blob_sequences(RequestContext(), experiment_id="", plugin_name="images")
        assert all(series.max_length for series in images.get(self.run.name, {}).values())

        eventually(lambda: served_curves(self.server, self.run.name) == expected)
        assert served_curves(self.server, self.run.name) == expected

    def served_texts(self, tag: str) -> list[str]:
        runs = self.server.read_tensors(
            RequestContext(), experiment_id="", plugin_name="text", downsample=MOST_POINTS
        )
        return [point.numpy.item().decode() for point in runs[self.run.name][tag]]

    def served_images(self) -> list[bytes]:
        context = RequestContext()
        runs = self.server.read_blob_sequences(
            context, experiment_id="", plugin_name="images", downsample=MOST_POINTS
        )
        points = runs.get(self.run.name, {}).get("final_gallery", [])
        return [self.server.read_blob(context, blob_key=p.values[-1].blob_key) for p in points]


@contextmanager
def watch(run: Path, name: str) -> Iterator[Readers]:
    with data_server(run.parent, run.parent.with_name(f"{name}.port")) as server:
        yield Readers(run, server)


@pytest.fixture
def run(tmp_path: Path) -> Path:
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs/seed=1"


def test_a_grounding_run_shows_its_log_scores_config_and_gallery(run: Path) -> None:
    started = time.time()
    train(run, *DIGITS, PROXY)
    ended = time.time()
    expected = expected_curves(run)
    assert {"proxy/loss", "train/pair_term", "final_test/acc_z"} <= set(expected)
    with watch(run, "new") as readers:
        readers.assert_curves(expected)
        times = [point.wall_time for point in readers.accumulator.Scalars("train/loss")]
        assert started < times[0] < times[1] < times[2] < ended
        config = (run / "config.cfg").read_text().splitlines(keepends=True)
        assert readers.served_texts("config") == ["".join("    " + line for line in config)]
        assert readers.served_images() == [(run / "gallery.png").read_bytes()]


def test_a_neurorule_run_shows_its_phases_and_nothing_of_the_run_that_it_replaced(
    run: Path,
) -> None:
    train(run, *DIGITS, PROXY)
    with watch(run, "all-along") as readers:
        readers.assert_curves(expected_curves(run))
        train(run, *SCENES, "--overwrite")
        expected = expected_curves(run)
        assert {"train/validation_recall_50", "final_test/mean_recall_50"} <= set(expected)
        readers.assert_curves(expected)
        phases = list(dict.fromkeys(row["phase"] for row in log_rows(run)))
        assert len(phases) > 2
        assert [text.strip() for text in readers.served_texts("train/phase")] == phases
        assert readers.served_images() == []
    with watch(run, "new") as readers:
        readers.assert_curves(expected)


def test_a_run_that_is_stopped_killed_and_trained_on_shows_each_value_once(run: Path) -> None:
    endless = (*DIGITS, NO_PROXY, "train={ epochs = 100000; patience = 0; }", "--resume")
    endless += ("train.checkpoint_steps=0",)
    assert interrupt(run, 2, signal.SIGUSR1, *endless) == 75
    saved = log_rows(run)
    with watch(run, "all-along") as readers:
        readers.assert_curves(expected_curves(run))
        first_points = readers.accumulator.Scalars("train/loss")

        assert interrupt(run, len(saved) + 5, signal.SIGKILL, *endless) == -signal.SIGKILL
        # As if the kill had come in the middle of a record.
        newest = max(run.glob("*tfevents*"))
        with newest.open("ab") as events:
            events.write(newest.read_bytes()[:20])
        lost = [int(row["step"]) for row in log_rows(run)[len(saved) :]]
        readers.accumulator.Reload()
        readers.multiplexer.Reload()
        assert lost[3] in [point.step for point in readers.accumulator.Scalars("train/loss")]
        assert eventually(
            lambda: lost[3] in dict(served_curves(readers.server, run.name).get("train/loss", []))
        )

        for last_step in (lost[1] + 3, lost[2]):
            train(run, *endless, f"train.max_steps={last_step}")
            expected = expected_curves(run)
            assert expected["train/loss"][-1][0] == last_step
            readers.assert_curves(expected)
    with watch(run, "new") as readers:
        readers.assert_curves(expected)
        assert readers.accumulator.Scalars("train/loss")[: len(saved)] == first_points
