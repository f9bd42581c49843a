"""Run.to_torch against Run.predict, on tiny runs of every kind."""

import copy
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from numpy.typing import NDArray
from PIL import Image

import nesy

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PROGRAM = Path(os.environ["NESY"]).resolve()
TOLERANCE = 1e-5

# The concepts are named like attributes of a module. The label gives all their values.
CONFIG = """
data = { format = "manifest"; train = "colour.csv"; cache = "cache"; test_share = 0; };
knowledge = { objects = 2; concepts = { forward = 3; training = ["dim", "bright"]; };
              label = "forward[0] + 3 * training[0] + 6 * forward[1] + 18 * training[1]"; };
model = { channels = [6, 8]; dropout = 0.1; };
method = { name = "semantic"; };
egp = { mode = "off"; align = false; };
train = { batch = 8; epochs = 3; rate = 0.01; };
threads = 1;
"""
COUNT = 96
PLACE, BRIGHT = np.arange(COUNT) % 3, np.arange(COUNT) // 6 % 2


def pictures(height: int = 19, width: int = 15, seed: int = 1) -> NDArray[np.uint8]:
    """RGB noise with a dim or bright stripe in one of three places."""
    noise = np.random.default_rng(seed).integers(0, 100, (COUNT, height, width, 3))
    stripe = np.arange(height) * 3 // height == PLACE[:, None]
    light = stripe * np.where(BRIGHT, 155, 60)[:, None]
    return np.asarray(noise + light[:, :, None, None], np.uint8)


def deep(seed: int = 1) -> NDArray[np.uint16]:
    """Grey, in a part of 16 bits."""
    return np.asarray(pictures(seed=seed)[..., 0].astype(int) * 13 + 1000, np.uint16)


def faint(seed: int = 1) -> NDArray[np.uint8]:
    return 200 + pictures(seed=seed) // 8


def vectors(seed: int = 1) -> NDArray[np.float32]:
    """Far from standardised, and with a constant column."""
    values = pictures(6, 1, seed).reshape(COUNT, -1).astype(np.float32) + 300
    values[:, 4] = 7
    return values


def write_task(folder: Path) -> None:
    (folder / "task.cfg").write_text(CONFIG)
    labels = (PLACE + 3 * BRIGHT).reshape(-1, 2) @ [1, 6]
    np.save(folder / "vectors.npy", vectors(0))
    sources = {"vectors": [f"vectors.npy,{at}" for at in range(COUNT)]}
    colour = pictures(seed=0)
    kinds = {"colour": colour, "grey": colour[..., 0], "deep": deep(0), "faint": faint(0)}
    for kind, images in kinds.items():
        sources[kind] = [f"{kind}{at}.png," for at in range(COUNT)]
        for at, image in enumerate(images):
            Image.fromarray(image).save(folder / f"{kind}{at}.png")
    for kind, cells in sources.items():
        rows = [f"{at // 2},{cell},{labels[at // 2]}\n" for at, cell in enumerate(cells)]
        (folder / f"{kind}.csv").write_text("example,image,row,label\n" + "".join(rows))
    rows = [f"colour{at}.png,{PLACE[at]},{BRIGHT[at]}\n" for at in range(12)]
    (folder / "given.csv").write_text("image,forward,training\n" + "".join(rows))
    rows = [f"colour{at}.png,{PLACE[at] + 3 * BRIGHT[at]}\n" for at in range(COUNT)]
    (folder / "lone.csv").write_text("image,label\n" + "".join(rows))
    shutil.copytree(FIXTURES / "backbones", folder / "backbones", ignore=lambda *_: ["resnet"])
    subprocess.run([PROGRAM.with_name("test-tool"), "resnet", folder / "resnet"], check=True)


SMALL_SAMPLER = "method.nesydm.candidates=8 method.nesydm.samples=8 method.nesydm.test_samples=8"
TUNED = "model.pretrained_rate_scale=0.1 model.feature_hidden=[16]"
FROZEN = "model.feature_hidden=[16]"
RUNS = {
    "cnn": "",
    "grey": "data.train=grey.csv",
    "pooled": "model.pool=true model.kernel=3 model.hidden=[9,7] model.activation=tanh",
    "sigmoid": "model.channels=[] model.hidden=[12] model.activation=sigmoid",
    "shrunk kernels": "data.size=[7,2] model.kernel=6 model.channels=[8,8,8]",
    "even pooled kernel": "model.pool=true data.size=[9,1] model.max_side=3",
    "levels": "data.train=deep.csv data.levels=[1200,4000]",
    "measured levels": "data.train=deep.csv",
    "faint": "data.train=faint.csv",
    "faint gedi": "data.train=faint.csv method.name=gedi method.gedi.steps=1 method.gedi.buffer=32",
    "vectors": "data.train=vectors.csv model.feature_hidden=[16,16]",
    "softensg": "method.name=softensg",
    "a2g": "method.name=a2g",
    "nesydm": f"method.name=nesydm {SMALL_SAMPLER}",
    "vael": "method.name=vael method.vael.channels=[8,8]",
    "joined vael": "method.name=vael method.vael.channels=[8,8] method.vael.joined=true",
    "gedi": "method.name=gedi method.gedi.steps=1 method.gedi.buffer=32",
    "decoder": "method.name=decoder method.decoder.channels=[4,4]",
    "protonesy": "method.name=protonesy data.concept_labels=given.csv data.withheld_share=0 "
    "method.protonesy.channels=6 method.protonesy.pool=10 method.protonesy.support=4 "
    "method.protonesy.episodes=2",
    "dinov2": f"model.pretrained=backbones/dinov2 {FROZEN}",
    "enlarged grey vit": f"model.pretrained=backbones/vit data.train=grey.csv {FROZEN}",
    "padded swin": f"model.pretrained=backbones/swin data.size=[21,27] {FROZEN}",
    "tuned dinov2": f"model.pretrained=backbones/dinov2 data.size=[23,15] {TUNED}",
    "tuned vit": f"model.pretrained=backbones/vit {TUNED}",
    "tuned swin": f"model.pretrained=backbones/swin {TUNED}",
    "pretrained resnet": f"model.pretrained=resnet data.size=[33,17] train.epochs=1 {FROZEN}",
    "model.resnet": "model.resnet=resnet18 model.weights=resnet train.epochs=1 train.rate=0.001",
}
Train = Callable[[str], Path]


@pytest.fixture(scope="module")
def train(tmp_path_factory: pytest.TempPathFactory) -> Train:
    """Trains with these assignments, once, and moves the run away from its data."""
    torch.set_num_threads(1)
    task = tmp_path_factory.mktemp("task")
    write_task(task)

    @cache
    def run(assignments: str) -> Path:
        options = [word for assignment in assignments.split() for word in ("--set", assignment)]
        command = [str(PROGRAM), "train", "task.cfg", "--out", "run", *options]
        done = subprocess.run(command, cwd=task, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return (task / "run").rename(tmp_path_factory.mktemp("moved") / "run")

    return run


def assert_close(found: dict[str, torch.Tensor], expected: dict[str, NDArray[Any]]) -> None:
    assert list(found) == list(expected)
    for concept, probabilities in expected.items():
        assert found[concept].shape == probabilities.shape
        assert np.abs(found[concept].detach().numpy() - probabilities).max() < TOLERANCE


def assert_matches(run: nesy.Run, *inputs: NDArray[Any]) -> None:
    module = run.to_torch()
    for x in inputs:
        expected = run.predict(x)
        assert min(np.ptp(q, axis=0).max() for q in expected.values()) > 300 * TOLERANCE
        assert_close(module(torch.from_numpy(x)), expected)


def inputs_for(kind: str) -> list[NDArray[Any]]:
    if kind == "vectors":
        return [vectors()]
    if "faint" in kind:
        return [faint()]
    return [deep() if "levels" in kind else pictures()[:12], pictures(40, 9)[:12, ..., 1]]


@pytest.mark.parametrize("kind", RUNS)
def test_the_module_matches_predict(train: Train, kind: str) -> None:
    assert_matches(nesy.load(train(RUNS[kind])), *inputs_for(kind))


@pytest.mark.parametrize(
    "name", ["run-1-finished", "pretrained-1-finished", "provenance-1", "provenance-1-pictures"]
)
def test_runs_of_earlier_releases_match(name: str, tmp_path: Path) -> None:
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    config = folder / "config.cfg"
    config.write_text(config.read_text().replace("@DATA@", str(ROOT / "data/mnist-sample")))
    if name == "provenance-1":
        x: NDArray[Any] = np.random.default_rng(0).normal(size=(12, 24)).astype(np.float32)
    else:
        x = pictures()[:12]
        x[0], x[1] = 0, 255
    assert_matches(nesy.load(folder), x)


@pytest.mark.parametrize("data", ["colour", "grey"])
def test_pictures_of_any_size_become_exactly_the_pixels_of_predict(train: Train, data: str) -> None:
    run = nesy.load(train(f"data.train={data}.csv data.size=[6,4] model.channels=[]"))
    x = pictures(6, 4)
    brighter = x.copy()
    brighter[:, 3, 2] += 1
    moved = run.predict(brighter)["forward"] - run.predict(x)["forward"]
    assert np.abs(moved).max() > 5 * TOLERANCE, "one level of one pixel must show"
    sizes = [(6, 4), (12, 8), (3, 2), (5, 2), (7, 5), (6, 9), (2, 4), (211, 97), (4, 30)]
    colour = [pictures(*size)[:24] for size in sizes]
    grey = [x[..., 0] for x in colour] + [colour[4][..., :1]]
    full_range = (colour[4].astype(np.uint16) << 8) + colour[4][::-1]
    full_range[:, 0, 0], full_range[:, 1, 0] = 65535, 50000
    assert_matches(run, pictures(5, 1), *colour, *grey, full_range)


def test_floats_and_channels_first_are_the_same_pictures(train: Train) -> None:
    run = nesy.load(train(""))
    module, x = run.to_torch(), pictures(25, 12)
    expected = run.predict(x)
    between_levels = (torch.from_numpy(x) + 0.4).clamp(max=255) / 255
    assert_close(module(between_levels), run.predict(between_levels.numpy()))
    assert_close(module(between_levels.double().permute(0, 3, 1, 2)), expected)
    assert_close(module(torch.from_numpy(x)[:, None, :, :, 0]), run.predict(x[..., 0]))


@pytest.mark.parametrize("kind", ["cnn", "protonesy", "dinov2", "padded swin", "vectors"])
def test_it_is_an_ordinary_module(train: Train, kind: str) -> None:
    folder = train(RUNS[kind])
    run = nesy.load(folder)
    module, x = run.to_torch(), inputs_for(kind)[0][:12]
    expected = run.predict(x)
    del run
    assert not module.training
    assert module.concepts == {"forward": ["0", "1", "2"], "training": ["dim", "bright"]}
    stored = (folder / "model.safetensors").read_bytes()
    assert all(f'"{name}"'.encode() in stored for name in module.state_dict())
    fixed = ("scaler.", "running_", "prototypes.", "lambda1")
    assert not [name for name, _ in module.named_parameters() if any(f in name for f in fixed)]
    for count in (0, 1):
        assert module(torch.from_numpy(x[:count]))["forward"].shape == (count, 3)
    assert_close(module(torch.from_numpy(x[5:6])), {c: q[5:6] for c, q in expected.items()})

    tuned = copy.deepcopy(module).double()
    floats = torch.from_numpy(x / (255 if x.dtype == np.uint8 else 1)).requires_grad_()

    def loss() -> torch.Tensor:
        return -sum(log_q[:, 0].mean() for log_q in tuned.log_probabilities(floats).values())

    before = loss()
    before.backward()
    assert floats.grad is not None and floats.grad.abs().max() > 0
    assert all(p.grad is not None and p.grad.isfinite().all() for p in tuned.parameters())
    torch.optim.SGD(tuned.parameters(), lr=1e-5).step()
    assert loss() < before
    assert_close(module(torch.from_numpy(x)), expected)
    tuned.load_state_dict(module.state_dict())
    assert loss() == before


LOAD_WITHOUT_NESY = """
import sys, torch
sys.modules["nesy"] = None
for name in sys.argv[1:]:
    torch.save(torch.export.load(name + ".pt2").module()(torch.load(name + ".in")), name + ".out")
"""


def test_exported_programs_take_any_batch_and_need_no_nesy(train: Train, tmp_path: Path) -> None:
    cases: dict[str, NDArray[Any]] = {
        "grey": pictures(40, 9)[:7] / np.float32(255),
        "levels": deep()[:1],
        "tuned dinov2": pictures()[:7],
    }
    for kind, x in cases.items():
        example = torch.from_numpy(np.concatenate([x[:1]] * 2))
        module = nesy.load(train(RUNS[kind])).to_torch()
        batch = torch.export.Dim("batch")
        program = torch.export.export(module, (example,), dynamic_shapes=({0: batch},))
        torch.export.save(program, tmp_path / f"{kind}.pt2")
        torch.save(torch.from_numpy(x), tmp_path / f"{kind}.in")
    subprocess.run([sys.executable, "-c", LOAD_WITHOUT_NESY, *cases], cwd=tmp_path, check=True)
    for kind, x in cases.items():
        assert_close(torch.load(tmp_path / f"{kind}.out"), nesy.load(train(RUNS[kind])).predict(x))


def test_bad_input_is_refused(train: Train) -> None:
    module = nesy.load(train("")).to_torch()
    x = torch.from_numpy(pictures())
    cases = [
        (x.numpy(), "expected a tensor, not ndarray"),
        (x.long(), "not torch.int64"),
        (x.float(), "from 0 to 1"),
        (x * torch.nan, "from 0 to 1"),
        (x[0, :, :, 0], r"the shape is \[19, 15\]"),
        (x[0], r"the shape is \[19, 15, 3\]"),
        (x[..., :2], "1 or 3 channels"),
        (x[:, :0], r"the shape is \[96, 0, 15, 3\]"),
        (torch.from_numpy(deep()), "data.levels"),
    ]
    for given, words in cases:
        with pytest.raises(nesy.BadInput, match=words):
            module(given)
    with pytest.raises(nesy.BadInput, match=r"feature vectors, \[pictures, 18\]"):
        nesy.load(train(RUNS["vectors"])).to_torch()(torch.zeros(2, 17))


def test_it_warns_of_the_verdict_like_predict(tmp_path: Path, capsys: Any) -> None:
    folder = shutil.copytree(FIXTURES / "run-1-finished", tmp_path / "run")
    module = nesy.load(folder, {"data.dir": ROOT / "data/mnist-sample"}).to_torch()
    assert module.verdict == "unknown"
    assert "saved without a verdict" in capsys.readouterr().err


def test_runs_without_such_a_network_are_refused(train: Train) -> None:
    lone = "data.train=lone.csv knowledge.objects=1 knowledge.label=forward[0]+3*training[0]"
    with pytest.raises(nesy.BadInput, match="nesydm predicts an example by counting samples"):
        nesy.load(train(f"{RUNS['nesydm']} {lone}")).to_torch()
    with pytest.raises(nesy.BadInput, match="is a NeuroRule run"):
        nesy.load(FIXTURES / "neurorule-2-finished").to_torch()
