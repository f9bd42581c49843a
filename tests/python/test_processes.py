"""Signals and ranks, in processes of their own."""

import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import nesy

START = """
import pickle, sys
import nesy
task, data = pickle.load(open("task.pickle", "rb"))
"""
QUICK = {"egp": {"mode": "off", "align": False}, "knowledge.label": "sum(shape)"}
WITH_MPI = ["bash", "-c", '. "$0" && exec "$@"', Path(__file__).parents[2] / "tools/mpi_env.sh"]


@pytest.fixture
def sums(pairs):
    return pairs[0], pairs[2].sum(axis=1)


@pytest.fixture
def script(tmp_path, task, sums):
    def start(body, ranks=0, before=""):
        (tmp_path / "task.pickle").write_bytes(pickle.dumps((task | QUICK, sums)))
        (tmp_path / "script.py").write_text(before + START + textwrap.dedent(body))
        launcher = [*WITH_MPI, "mpirun", "-np", str(ranks)] if ranks else []
        return subprocess.Popen(
            ["timeout", "--foreground", "120", *launcher, sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | {"OMPI_MCA_odls_base_sigkill_timeout": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return start


def outcome(process):
    out, err = process.communicate()
    assert process.returncode != 124, "it hangs"
    return process.returncode, out, err


@pytest.mark.parametrize(
    ("number", "printed", "status"),
    [
        (signal.SIGINT, "KeyboardInterrupt", 0),
        (signal.SIGUSR1, "Stopped", 0),
        (signal.SIGTERM, "", -15),
    ],
)
def test_a_signal_saves_a_checkpoint_and_then_acts(
    tmp_path, script, task, sums, number, printed, status
):
    process = script(f"""
        import logging, os, signal
        class Sender(logging.Handler):
            def emit(self, record):
                if " 2/6 " in record.getMessage():
                    os.kill(os.getpid(), {int(number)})
        logging.getLogger("nesy").addHandler(sender := Sender())
        try:
            nesy.train(task, "run", data=data)
        except BaseException as error:
            print(type(error).__name__)
        logging.getLogger("nesy").removeHandler(sender)
        nesy.train(task, "next", data=data)
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            sys.exit(0)
        sys.exit(1)
    """)
    code, out, _ = outcome(process)
    assert (code, out.strip()) == (status, printed)
    assert (tmp_path / "run/checkpoint.safetensors").exists()
    with pytest.raises(nesy.BadInput, match="resume"):
        nesy.load(tmp_path / "run")
    resumed = nesy.train(task | QUICK, tmp_path / "run", data=sums, resume=True)
    whole = nesy.train(task | QUICK, tmp_path / "whole", data=sums)
    assert resumed.metrics["timing"]["steps"] < whole.metrics["timing"]["steps"]
    assert len({(r.folder / "model.safetensors").read_bytes() for r in (resumed, whole)}) == 1


def test_a_request_raises_stopped(tmp_path, task, sums):
    nesy.request_stop()
    with pytest.raises(nesy.Stopped, match="stopped by the caller"):
        nesy.train(task | QUICK, tmp_path, data=sums)
    assert nesy.train(task | QUICK, tmp_path, data=sums, resume=True).metrics["test"]


def test_under_mpirun_the_ranks_train_together(tmp_path, script, task, sums):
    process = script(
        """
        run = nesy.train(task, "run", data=data)
        own = nesy.train(task, f"own-{nesy.rank()}", data=data, comm="self")
        if nesy.rank() == 1:
            print(run.predict(data[0][0])["shape"].tolist(), own.metrics["ranks"], sep="\\n")
        nesy.train(task, "run", data=data, overwrite=True)
        """,
        ranks=2,
    )
    code, out, err = outcome(process)
    assert code == 0, err
    together, alone = nesy.load(tmp_path / "run"), nesy.load(tmp_path / "own-0")
    assert together.metrics["ranks"] == 2 and out.splitlines()[1] == "1"
    assert json.loads(out.splitlines()[0]) == together.predict(sums[0][0])["shape"].tolist()
    losses = [run.metrics["test"]["label_loss"] for run in (together, alone)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-2)
    assert together.metrics["test"]["acc_y"] > 0.9


def test_a_fault_on_one_rank_reaches_all_and_none_hangs(tmp_path, script):
    process = script(
        """
        x, y = data
        def attempt(**arguments):
            try:
                nesy.train(task, "run", **arguments)
            except nesy.BadInput as error:
                sys.stdout.write(f"{error}\\n")
                sys.stdout.flush()
        odd = nesy.rank()
        attempt(data=(x, y[odd:]))
        attempt(data=(x[odd::2], y[odd::2]))
        attempt(data=data, overrides={"seed": None if odd else 1})
        if odd:
            raise KeyError("the user's own")
        attempt(data=data)
        attempt(data=data)
        """,
        ranks=2,
    )
    code, out, err = outcome(process)
    assert code != 0 and "the user's own" in err
    for words in ("149 labels", "arrays differ from", "seed: is None", "the end of the session"):
        assert out.count(words) == 2, out
    assert not (tmp_path / "run").exists()


def test_communicators_of_mpi4py_train_side_by_side(tmp_path, script):
    process = script(
        """
        side = MPI.COMM_WORLD.rank // 2
        nesy.train(task, f"part-{side}", {"seed": side}, data=data, comm=MPI.COMM_WORLD.Split(side))
        nesy.train(task, "all", data=data)
        assert nesy.rank() == MPI.COMM_WORLD.rank and MPI.COMM_WORLD.allreduce(1) == 3
        """,
        ranks=3,
        before="from mpi4py import MPI",
    )
    code, _, err = outcome(process)
    assert code == 0, err
    ranks = [nesy.load(tmp_path / name).metrics["ranks"] for name in ("part-0", "part-1", "all")]
    assert ranks == [2, 1, 3]
