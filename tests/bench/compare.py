"""Times nesy and the PyTorch peer in turns, on equal threads, and prints a Markdown table."""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from machine import ROOT, describe, print_header, print_row, run_json, run_nesy

TURNS = 3


def run_peer(work, threads, *arguments):
    limits = {name: str(threads) for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")}
    peer = Path(__file__).with_name("peer.py")
    return run_json([sys.executable, peer, work, "--threads", threads, *arguments], limits)


def in_turns(*measures):
    """Medians over alternating turns, so that a busy moment hits both sides."""
    turns = [[measure() for measure in measures] for _ in range(TURNS)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def compare_kernels(nesy):
    def ours(name, unit, ranks=1):
        return lambda: run_nesy(nesy, ranks, ["bench", "--only", name], [])[name][unit]

    def theirs(unit, *arguments):
        return lambda: run_peer(arguments[0], 1, *arguments[1:])[unit]

    rate = "pictures_per_s"
    for title, name in (("Classifier step", "step"), ("Autoencoder step", "autoencoder")):
        a, b = in_turns(ours(name, rate), theirs(rate, name))
        print_row(f"{title}, pictures/s", f"{a:.0f}", f"{b:.0f}", f"{a / b:.2f}x")
    for mode, name in (("direct", "pair"), ("pm", "pair_pm")):
        a, b = in_turns(ours(name, "seconds"), theirs("seconds", "pair", "--mode", mode))
        print_row(
            f"Pair term ({mode}), 8,192 instances, s", f"{a:.3f}", f"{b:.2f}", f"{b / a:.1f}x"
        )
    a, *peers = in_turns(
        ours("rules", "step_ms"), theirs("step_ms", "rules"), theirs("step_ms", "rules", "--plain")
    )
    titles = "Rule module, 1,000 rules, 32 entities, ms", "the same, against plain autograd"
    for title, b in zip(titles, peers, strict=True):
        print_row(title, f"{a:.0f}", f"{b:.0f}", f"{b / a:.1f}x")
    for instances in (8192, 65536):
        memory = run_nesy(nesy, 1, ["bench", "--only", "pair"], [f"bench.instances={instances}"])
        peer = f"+{run_peer('pair', 1)['extra_memory_mb']:.0f}" if instances == 8192 else "not run"
        print_row(
            f"Peak memory, {instances:,} instances, MB", f"{memory['peak_memory_mb']:.0f}", peer, ""
        )
    two, one = in_turns(ours("step", rate, 2), ours("step", rate))
    print_row(
        "Classifier step on 2 ranks against 1", f"{two:.0f} / {one:.0f}", "", f"{two / one:.2f}x"
    )


def compare_vision(nesy):
    """One turn, since each side takes a minute."""
    for threads in (1, 2):
        ours = run_nesy(nesy, 1, ["bench", "--only", "mask2former"], [f"threads={threads}"])
        peer = Path(__file__).with_name("peer_vision.py")
        theirs = run_json(
            [sys.executable, peer, "--threads", threads], {"OMP_NUM_THREADS": str(threads)}
        )
        a, b = 1 / ours["mask2former"]["pictures_per_s"], 1 / theirs["pictures_per_s"]
        print_row(
            f"Mask2Former Swin-T step, threads: {threads}, s (peak MB)",
            f"{a:.1f} ({ours['peak_memory_mb']:.0f})",
            f"{b:.1f} ({theirs['peak_memory_mb']:.0f})",
            f"{b / a:.2f}x",
        )


def resolved_numbers(config):
    """The numbers of a resolved config by dotted key; it has one key a line."""
    numbers, groups = {}, []
    for line in config.read_text().splitlines():
        if match := re.fullmatch(r"\s*(\w+) = \{", line):
            groups.append(match[1])
        elif line.strip() == "};":
            groups.pop()
        elif match := re.fullmatch(r"\s*(\w+) = ([-0-9.e]+);", line):
            numbers[".".join([*groups, match[1]])] = match[2]
    return numbers


def compare_pipeline(nesy, mnist, name):
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch)
        config, data = ROOT / "conf" / name, [f"data.dir={mnist}"]
        ours = run_nesy(nesy, 2, ["train", config, "--out", run], data)
        splits = run_nesy(nesy, 1, ["check", config], data)
        recipe = [f"{key}={value}" for key, value in resolved_numbers(run / "config.cfg").items()]
    recipe += [f"examples.{s}={splits[s]['examples']}" for s in ("train", "validation", "test")]
    # A new installation of umap-learn compiles for minutes in its first run, and caches that.
    runs = [run_peer("pipeline", 2, "--mnist", mnist, "--recipe", *recipe) for _ in range(2)]
    theirs = min(runs, key=lambda run: run["wall_s"])
    print_row(
        f"Whole run of {name}, 2 cores, s (test acc_z)",
        f"{ours['wall_s']:.1f} ({ours['test']['acc_z']:.3f})",
        f"{theirs['wall_s']:.1f} ({theirs['acc_z']:.3f})",
        f"{theirs['wall_s'] / ours['wall_s']:.2f}x",
    )
    proxies = ours["timing"]["proxy_s"], theirs["proxy_s"]
    print_row(
        "of which the proxy", *(f"{s:.1f}" for s in proxies), f"{proxies[1] / proxies[0]:.2f}x"
    )
    return theirs["torch"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", required=True)
    parser.add_argument("--mnist", required=True, help="the folder of full MNIST")
    args = parser.parse_args()
    print_header("Work", "nesy", "PyTorch", "Ratio")
    compare_kernels(args.nesy)
    compare_vision(args.nesy)
    for name in ("mnadd-half.cfg", "mnadd-half-full.cfg"):
        version = compare_pipeline(args.nesy, args.mnist, name)
    print(f"\n{describe()}; PyTorch {version}.")


if __name__ == "__main__":
    main()
