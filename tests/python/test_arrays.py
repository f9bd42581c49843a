"""Training on arrays, and predicting them."""

import csv
import fcntl
import io
import json
import pickle
import re

import numpy as np
import pytest
from PIL import Image

import nesy

PLAIN = {"egp": {"mode": "off", "align": False}, "train.epochs": 1}


def model(run):
    return (run.folder / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def run(tmp_path_factory, task, pairs):
    pictures, labels, shapes = pairs
    data = nesy.Examples(pictures, labels, {"shape": shapes})
    return nesy.train(task, tmp_path_factory.mktemp("arrays") / "run", data=data)


def test_arrays_train_the_model_of_their_picture_files(tmp_path, task, pairs, run):
    pictures, labels, _ = pairs
    lines = ["example,image,label"]
    for example, place in np.ndindex(pictures.shape[:2]):
        Image.fromarray(pictures[example, place]).save(tmp_path / f"{example}-{place}.png")
        lines.append(f"{example},{example}-{place}.png,{labels[example]}")
    (tmp_path / "train.csv").write_text("\n".join(lines))
    files = {"data.format": "manifest", "data.train": tmp_path / "train.csv"}
    assert model(nesy.train(task, tmp_path / "run", files)) == model(run)
    assert run.metrics["test"]["acc_z_renamed"] > 0.9


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x / 255,
        lambda x: (x / 255).astype(np.float16),
        lambda x: x.astype(np.int64),
        lambda x: (x / 255).astype(">f8"),
        lambda x: np.fromiter(x, object, len(x)),
        lambda x: x[..., None],
        lambda x: x[..., None, :, :],
        np.asfortranarray,
        list,
        lambda x: x.tolist(),
    ],
)
def test_pixels_read_alike_as_people_hold_them(tmp_path, task, pairs, run, saved):
    pictures, labels = pairs[0][:30], pairs[1][:30]
    np.testing.assert_array_equal(
        run.predict(saved(pictures[:, 0]))["shape"], run.predict(pictures[:, 0])["shape"]
    )
    clean = nesy.train(task, tmp_path / "clean", PLAIN, data=(pictures, labels))
    other = nesy.train(task, tmp_path / "other", PLAIN, data=(saved(pictures), labels.tolist()))
    assert model(other) == model(clean)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_colours_may_come_first_and_sizes_may_differ(tmp_path, task, kind):
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 200 if kind is np.uint8 else 4000, (30, 2, 9, 11, 3)).astype(kind)
    labels = rng.integers(0, 2, 30)
    last = nesy.train(task, tmp_path / "last", PLAIN, data=(pictures, labels))
    first = nesy.train(task, tmp_path / "first", PLAIN, data=(np.moveaxis(pictures, 4, 2), labels))
    assert model(first) == model(last)
    assert ("white" in json.loads((last.folder / "input.json").read_text())) == (kind is np.uint16)
    # Doubled pixels shrink back to the same picture.
    mixed = [[a, b.repeat(2, 0).repeat(2, 1)] for a, b in pictures]
    sized = PLAIN | {"data.size": [9, 11]}
    assert model(nesy.train(task, tmp_path / "mixed", sized, data=(mixed, labels))) == model(last)
    with pytest.raises(nesy.BadInput, match="the shape"):
        last.predict(np.moveaxis(pictures[0, 0], 2, 0))
    np.testing.assert_allclose(last.predict(mixed[0])["shape"], last.predict(pictures[0])["shape"])


def test_predict_gives_what_the_program_gives_for_a_stack(tmp_path, pairs, run, program):
    pictures = pairs[0][:8]
    np.save(tmp_path / "new.pictures.npy", pictures.reshape(-1, 28, 28))
    printed = program("predict", run.folder, tmp_path / "new.pictures.npy", "--probabilities")
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [row["row"] for row in rows] == [str(i) for i in range(16)]
    assert run.concepts == {"shape": ["ring", "stroke"]}
    found = run.predict(pictures.reshape(-1, 28, 28))["shape"]
    expected = [[float(row["shape=ring"]), float(row["shape=stroke"])] for row in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    read = found.argmax(axis=1).reshape(-1, 2)
    labels, probabilities = run.predict_labels(pictures)
    np.testing.assert_array_equal(labels, read[:, 0] != read[:, 1])
    assert ((probabilities > 0.5) & (probabilities <= 1)).all()
    assert run.predict(pictures[:0, 0])["shape"].shape == (0, 2)


def test_the_answer_to_a_question_identifies_the_concepts(tmp_path, task, pairs, run):
    pictures, labels, shapes = pairs
    assert run.verdict == "ambiguous"
    [(concept, picture)] = run.questions
    answer = {concept: {divmod(picture, 2): ["ring", "stroke"][shapes.flat[picture]]}}
    again = nesy.train(
        task, tmp_path, {"train.init": run}, data=(pictures, labels), concept_labels=answer
    )
    assert again.verdict == "identified" and again.questions == []
    assert (again.predict(pictures[:, 0])["shape"].argmax(axis=1) == shapes[:, 0]).mean() > 0.95


def test_vectors_with_several_concepts_and_varying_objects(tmp_path):
    rng = np.random.default_rng(0)
    values = [rng.integers(0, (3, 2), (count, 2)) for count in rng.integers(1, 4, 400)]
    inputs = [np.c_[np.eye(3)[v[:, 0]], v[:, 1]] + rng.normal(0, 0.1, (len(v), 4)) for v in values]
    totals = np.array([((v[:, 0] + 1) * (1 + 3 * v[:, 1])).sum() for v in values])
    knowledge = {
        "objects": 3,
        "fewest_objects": 1,
        "concepts": {"size": 3, "colour": ['say "red"', "b\\lue"]},
        "label": "sum((size[i] + 1) * (1 + 3 * colour[i]) for i in objects)",
    }
    truth = {"size": [v[:, 0] for v in values]}
    settings = {"knowledge": knowledge, "threads": 1, "model.feature_hidden": [32]}
    run = nesy.train(settings, tmp_path, data=(inputs, totals, truth))
    assert run.metrics["test"]["acc_z"] > 0.95
    assert run.concepts["colour"] == ['say "red"', "b\\lue"]
    found = run.predict(np.concatenate(inputs))
    assert (found["colour"].argmax(axis=1) == np.concatenate(values)[:, 1]).mean() > 0.95
    assert (run.predict_labels(inputs).labels == totals).mean() > 0.9


def test_one_object_needs_no_axis_and_labels_may_be_names(tmp_path, pairs):
    pictures, shapes = pairs[0][:, 0], pairs[2][:, 0]
    knowledge = {"objects": 1, "concepts": {"shape": ["ring", "a, b"]}, "label": "shape[0]"}
    names = np.array(["ring", "a, b"])[shapes]
    settings = {"knowledge": knowledge, "threads": 1, "model.channels": [4, 8]}
    run = nesy.train(settings, tmp_path, PLAIN | {"train.epochs": 20}, data=(pictures, names))
    assert (run.predict_labels(pictures).labels == names).mean() > 0.9


def test_own_splits_are_used_and_a_run_is_scored_again(tmp_path, task, pairs, run, program):
    pictures, labels, _ = pairs
    first, second, third = ((pictures[i : i + 40], labels[i : i + 40]) for i in (0, 40, 80))
    own = nesy.train(task, tmp_path, PLAIN, data=first, validation=second, test=third)
    assert own.metrics["validation"]["examples"] == own.metrics["test"]["examples"] == 40
    assert own.evaluate((pictures[120:], labels[120:]))["test"]["examples"] == 30
    seen = own.evaluate(first)
    assert "test" not in seen and seen["dropped"]["test"]["overlapping"] == 40
    assert run.evaluate()["test"] == run.metrics["test"]
    assert str(run.evaluate()) == program("eval", run.folder)


def test_the_audit_and_the_check_take_arrays(task, pairs, run):
    audit = nesy.audit(task, data=pairs[:2])
    assert audit["consistent"] == 2 and "ring as stroke" in str(audit)
    assert nesy.audit(task, data=pairs[:2], concept_labels={"shape": {0: 1}}) != audit
    assert str(pickle.loads(pickle.dumps(audit))) == str(audit)
    assert nesy.audit(task, all_worlds=True)["basis"] == "worlds"
    assert nesy.audit(run) == run.audit() and run.audit()["basis"] == "model"
    assert "28 x 28 x 1 pictures" in str(nesy.check(task, data=pairs[:2]))


def test_a_run_keeps_only_the_arrays_that_it_needs(tmp_path, task, pairs):
    def kept():
        return {path.name for path in (tmp_path / "run").glob("arrays-*")}

    first, second = ((pairs[0][i : i + 30], pairs[1][i : i + 30]) for i in (0, 30))
    run = nesy.train(task, tmp_path / "run", PLAIN, data=first)
    before = kept()
    for options in ({}, {"resume": True}):
        with pytest.raises(nesy.BadInput):
            nesy.train(task, run, PLAIN, data=second, **options)
    assert nesy.train(task, run, PLAIN, data=first, resume=True).metrics == run.metrics
    assert kept() == before and run.evaluate()
    (run.folder / "arrays-mine").mkdir()
    assert nesy.train(task, run, PLAIN, data=second, overwrite=True).evaluate()
    assert len(kept()) == 2 and "arrays-mine" in kept() and not kept() & before


def test_new_arrays_leave_the_files_of_the_config_behind(tmp_path, task, pairs):
    first, second, third = ((pairs[0][i : i + 40], pairs[1][i : i + 40]) for i in (0, 40, 80))
    labels = {"shape": {0: 1}}
    old = nesy.train(
        task,
        tmp_path / "old",
        PLAIN,
        data=first,
        validation=third,
        test=third,
        concept_labels=labels,
    )
    new = nesy.train(old.folder / "config.cfg", tmp_path / "new", data=second)
    assert (old.metrics["naming"]["concept_labels"], new.metrics["naming"]["concept_labels"]) == (
        1,
        0,
    )
    assert str(old.folder) not in (new.folder / "config.cfg").read_text()
    [folder] = old.folder.glob("arrays-*")
    named = {"data": {"test": folder / "test.csv"}}
    kept = nesy.train(old.folder / "config.cfg", tmp_path / "kept", named, data=second)
    assert kept.metrics["test"]["examples"] == 40 > new.metrics["test"]["examples"]
    assert (
        nesy.train(task | named, tmp_path / "dict", PLAIN, data=second).metrics["test"]["examples"]
        == 40
    )


def test_a_moved_run_finds_its_arrays_and_the_cache_has_them_once(tmp_path, task, pairs, program):
    cached = task | {"data.cache": tmp_path / "cache"}
    run = nesy.train(cached, tmp_path / "run", PLAIN, data=pairs[:2])
    entries = {path.name for path in (tmp_path / "cache").glob("[!.]*")}
    run.folder.rename(tmp_path / "moved")
    assert json.loads(program("eval", tmp_path / "moved", "--json"))["test"] == run.metrics["test"]
    assert nesy.load(tmp_path / "moved").audit()["naming"]["verdict"] == run.verdict
    nesy.check(cached, data=pairs[:2])
    nesy.train(cached, tmp_path / "again", PLAIN, data=pairs[:2])
    assert {path.name for path in (tmp_path / "cache").glob("[!.]*")} == entries != set()


def test_a_job_that_is_refused_leaves_the_arrays_to_the_one_that_runs(tmp_path, task, pairs):
    with (tmp_path / "log.csv").open("w") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        with pytest.raises(nesy.BadInput, match="another job"):
            nesy.train(task, tmp_path, PLAIN, data=pairs[:2], resume=True)
    assert len(list(tmp_path.glob("arrays-*"))) == 1


def test_long_labels_stay_whole(tmp_path):
    values = np.random.default_rng(0).integers(0, 2, (60, 19))
    values[:, 0] = np.arange(60) % 2
    terms = ", ".join(f"9 * bit[{i}]" for i in range(19))
    knowledge = {"objects": 19, "concepts": {"bit": 2}, "label": f"digits({terms})"}
    labels = [int("".join(str(9 * bit) for bit in row)) for row in values]
    inputs = values[..., None] + np.random.default_rng(1).normal(0, 0.01, (60, 19, 2))
    settings = {"knowledge": knowledge, "threads": 1, "model.feature_hidden": []}
    quick = PLAIN | {"train.epochs": 50, "train.rate": 0.1}
    run = nesy.train(settings, tmp_path, quick, data=(inputs, labels))
    assert run.predict_labels(inputs).labels.tolist() == labels


def changed(array, index, value):
    array = array.astype(type(value))
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda x, y: {"data": x}, "data: expected (inputs, labels)"),
        (lambda x, y: {"data": (x, y[1:])}, "data: has 150 examples and 149 labels"),
        (lambda x, y: {"data": (x[:0], y[:0])}, "data: has no examples"),
        (lambda x, y: {"data": (x[:, 0], y)}, "(150, 28, 28); expected [examples, 2, ...]"),
        (lambda x, y: {"data": (x / 99 - 1, y)}, "pixels run from -1 to 1.57"),
        (lambda x, y: {"data": (x.astype(float), y)}, "0 to 255; floats must run from 0 to 1"),
        (lambda x, y: {"data": (x / 255 / 64, y)}, "data.inputs: no pixel is above 4 of 255"),
        (lambda x, y: {"data": (x, y), "test": (x / 255 / 255, y)}, "test.inputs: no pixel"),
        (lambda x, y: {"data": (x // 128, y)}, "all would be black"),
        (lambda x, y: {"data": (np.ma.masked_equal(x, 0), y)}, "masked"),
        (lambda x, y: {"data": ((x[:2, 0], x[:2, 1]), y[:2])}, "is a tuple"),
        (lambda x, y: {"data": (x, y.astype(np.float32) * 123456789)}, "float32 has rounded"),
        (lambda x, y: {"data": (x, {})}, "lacks 'label'"),
        (lambda x, y: {"overrides": y}, "overrides: expected a dict"),
        (lambda x, y: {}, "there is no data"),
        (lambda x, y: {"data": (changed(x / 255, (0, 0, 0, 0), np.nan), y)}, "from nan to nan"),
        (lambda x, y: {"data": (np.stack([x] * 4, -1), y)}, "1 or 3 channels"),
        (lambda x, y: {"data": (x.astype(str), y)}, "expected numbers"),
        (lambda x, y: {"data": (x, changed(y, 7, 5))}, "data: example 7, object 0: "),
        (lambda x, y: {"data": (x, changed(y, 9, np.nan))}, "data: example 9, object 0: "),
        (
            lambda x, y: {"data": (x[..., 14], y), "test": (changed(x[..., 9], 3, np.inf), y)},
            "test: example 3, object 0: test: number 0 of vector 6 is not finite",
        ),
        (lambda x, y: {"data": (x, {"lable": y})}, "has 'lable'; expected one of label"),
        (lambda x, y: {"data": (x, y, {"digit": y})}, "has 'digit'; expected one of shape"),
        (lambda x, y: {"data": (x, y, {"shape": y})}, "a value for each object"),
        (lambda x, y: {"data": (x, y), "concept_labels": {"shape": {300: 1}}}, "no picture"),
        (
            lambda x, y: {"data": (x, y), "concept_labels": {"shape": {(4, 1): "dot"}}},
            "concept_labels: example 4, object 1: ",
        ),
        (lambda x, y: {"concept_labels": {"shape": {0: 1}}}, "needs data"),
    ],
)
def test_bad_arrays_are_named_and_leave_nothing(tmp_path, task, pairs, arguments, words):
    with pytest.raises(nesy.BadInput, match=re.escape(words)):
        nesy.train(task, tmp_path / "run", **arguments(*pairs[:2]))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("shape", [(28, 28), (28, 28, 3), (5, 2, 28, 28), (5, 784), (5, 0, 28)])
def test_predict_refuses_what_is_no_stack_of_pictures(run, shape):
    with pytest.raises(nesy.BadInput, match="^inputs: .* the shape"):
        run.predict(np.zeros(shape, np.uint8))
