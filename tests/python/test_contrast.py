"""Pictures that use little of their range, as scans and microscopes give them."""

import numpy as np
import pytest

import nesy

PLAIN = {"knowledge.label": "sum(shape)", "egp": {"mode": "off", "align": False}}


def faded(pictures, black, white):
    return np.rint(black + pictures / 255 * (white - black)).astype(np.uint8)


def accuracy(run, pictures, values):
    return (run.predict(pictures[:, 0])["shape"].argmax(axis=1) == values[:, 0]).mean()


def has_scaler(run):
    return b"scaler.mean" in (run.folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize(("black", "white"), [(0, 8), (120, 135), (245, 230)])
def test_low_contrast_is_learned_by_default(task, pairs, tmp_path, black, white):
    pictures, values = faded(pairs[0], black, white), pairs[2]
    run = nesy.train(
        task | PLAIN, tmp_path / "run", data=(pictures, values.sum(axis=1), {"shape": values})
    )
    assert has_scaler(run)
    assert accuracy(run, pictures, values) > 0.97
    assert run.evaluate()["test"]["acc_z"] == run.metrics["test"]["acc_z"]


def test_it_is_not_without_standardising(task, pairs, tmp_path):
    pictures, values = faded(pairs[0], 245, 230), pairs[2]
    off = {"model.standardise": False}
    run = nesy.train(task | PLAIN, tmp_path / "run", off, data=(pictures, values.sum(axis=1)))
    assert not has_scaler(run)
    assert accuracy(run, pictures, values) < 0.8


def test_a_resumed_run_is_the_same(task, pairs, tmp_path):
    data = faded(pairs[0], 245, 230), pairs[2].sum(axis=1)
    nesy.train(task | PLAIN, tmp_path / "whole", data=data)
    nesy.request_stop()
    with pytest.raises(nesy.Stopped):
        nesy.train(task | PLAIN, tmp_path / "cut", data=data)
    nesy.train(task | PLAIN, tmp_path / "cut", data=data, resume=True)
    whole, cut = ((tmp_path / run / "model.safetensors").read_bytes() for run in ("whole", "cut"))
    assert whole == cut


@pytest.mark.parametrize("first_is_faint", [False, True])
def test_train_init_keeps_what_the_first_model_saw(task, pairs, tmp_path, first_is_faint):
    sums = pairs[2].sum(axis=1)
    pictures = [pairs[0], faded(pairs[0], 0, 60)][:: -1 if first_is_faint else 1]
    first = nesy.train(task | PLAIN, tmp_path / "first", data=(pictures[0], sums))
    still = {"train.init": first.folder, "train.rate": 1e-12, "train.epochs": 1}
    second = nesy.train(task | PLAIN, tmp_path / "second", still, data=(pictures[1], sums))
    assert has_scaler(first) == has_scaler(second) == first_is_faint
    before, after = (run.predict(pictures[0][:, 0])["shape"] for run in (first, second))
    np.testing.assert_allclose(after, before, atol=1e-5)
