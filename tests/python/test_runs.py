"""Configs, errors and run folders from Python."""

import gc
import json
import logging
import pickle
import re
import shutil
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import nesy

ROOT = Path(__file__).parents[2]
HALF = ROOT / "conf/mnadd-half.cfg"
FEW = {
    "data": {"train_examples": 67, "validation_examples": 21, "test_examples": 70},
    "train.epochs": np.int64(2),
    "model": {"channels": np.array([8, 16, 16])},
    "egp": {"mode": "off", "align": False},
    "threads": "1",
}
SETS = ["data.train_examples=67", "data.validation_examples=21", "data.test_examples=70"]
SETS += ["train.epochs=2", "model.channels=[8, 16, 16]", "egp.mode=off", "egp.align=false"]
SETS += ["threads=1"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return nesy.train(HALF, out=tmp_path_factory.mktemp("runs") / "run", overrides=FEW)


def test_python_and_the_program_write_the_same_run(tmp_path, run, program):
    program("train", HALF, "--out", tmp_path / "a", *(w for s in SETS for w in ("--set", s)))
    nesy.train(str(HALF), str(tmp_path / "b"), SETS)
    for name in ("config.cfg", "model.safetensors", "log.csv"):
        assert (
            len({(Path(f) / name).read_bytes() for f in (run, tmp_path / "a", tmp_path / "b")}) == 1
        )
    assert nesy.load(tmp_path / "a").metrics["test"] == run.metrics["test"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"train.epoch": 1}, "did you mean train.epochs"),
        ({"train": {"epochs": 1, "no.such": 1}}, "train.no.such"),
        ({"train.epochs": -1}, "train.epochs"),
        ({"train.epochs": None}, "train.epochs: is None"),
        ({"name": "a\0b"}, "holds a NUL"),
        ({"knowledge.concepts": {"a = 1; b": 2}}, "is no name"),
        ({"knowledge.label": "digit[0] +"}, "knowledge.label"),
    ],
)
def test_bad_settings_raise_their_message(tmp_path, overrides, words):
    with pytest.raises(ValueError, match=words) as caught:
        nesy.train(HALF, tmp_path / "run", overrides)
    assert isinstance(caught.value, nesy.BadInput) and caught.value.status == 2
    assert not (tmp_path / "run").exists()


def test_a_run_is_not_replaced_unasked_and_a_stale_object_says_so(tmp_path, run, digits):
    shutil.copytree(run, tmp_path / "run")
    stale, opened = nesy.load(tmp_path / "run"), nesy.load(tmp_path / "run")
    before = opened.predict(digits[0][:3])["digit"]
    with pytest.raises(nesy.BadInput, match="--overwrite"):
        nesy.train(HALF, stale, FEW)
    nesy.train(HALF, stale, FEW | {"seed": 2}, overwrite=True)
    with pytest.raises(nesy.BadInput, match="holds another run now"):
        stale.predict(digits[0][:3])
    np.testing.assert_array_equal(opened.predict(digits[0][:3])["digit"], before)
    with pytest.raises(nesy.BadInput, match="not a run folder"):
        nesy.load(tmp_path)


def test_a_run_survives_pickling_a_chdir_and_threads(monkeypatch, run, digits):
    expected = run.predict(digits[0][:20])["digit"]
    monkeypatch.chdir(run.folder.parent)
    loaded = nesy.load("run")
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(loaded))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda r: r.predict(digits[0][:20]), [loaded, copy] * 3):
            np.testing.assert_array_equal(found["digit"], expected)


def test_a_predictor_may_be_collected_while_training_logs(tmp_path, run, digits):
    unused = [nesy.load(run)]
    unused[0].predict(digits[0][:1])

    class Collector(logging.Handler):
        def emit(self, record):
            unused.clear()
            gc.collect()

    logger, handler = logging.getLogger("nesy"), Collector()
    logger.addHandler(handler)
    try:
        nesy.train(HALF, tmp_path, FEW)
    finally:
        logger.removeHandler(handler)
    assert not unused


def test_runs_of_earlier_releases_load(digits):
    folders = [f.parent for f in ROOT.glob("tests/fixtures/**/metrics.json")]
    families = set()
    for folder in folders:
        run = nesy.load(folder)
        assert ElementTree.fromstring(run._repr_html_()).find("table/tr/td") is not None
        families.add(run.verdict is None)
    assert families == {True, False}


def test_a_notebook_shows_the_verdict_and_the_gallery_with_names_as_text(tmp_path, task, pairs):
    names = ["<script>x</script>", "$a & b$"]
    run = nesy.train(task, tmp_path, {"knowledge.concepts.shape": names}, data=pairs[:2])
    page = ElementTree.fromstring(run._repr_html_())
    text = "".join(page.itertext())
    assert run.metrics["naming"]["summary"] in text and all(name in text for name in names)
    assert f"{run.metrics['test']['acc_y']:.3f}" in text
    assert {item.tag for item in page.iter()} == {"div", "p", "b", "table", "tr", "th", "td", "img"}
    tiles = [
        np.asarray(Image.open(BytesIO(urllib.parse.unquote_to_bytes(img.get("src").split(",")[1]))))
        for img in page.iter("img")
    ]
    assert len(tiles) == 2 * 3 + 1
    [(_, asked)] = run.questions
    np.testing.assert_array_equal(tiles[-1], pairs[0].reshape(-1, 28, 28)[asked])


def test_neurorule_predicts_the_graphs_of_the_program(tmp_path, program):
    raise NotImplementedError
