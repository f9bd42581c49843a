#!/usr/bin/env python3
"""Projects the time of a training step to many GPUs.

docs/develop/architecture.md explains the model.
"""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path

SETTINGS = (
    ("--pictures-per-s", 1e6, "one GPU's rate: `step` of nesy bench at a large batch"),
    ("--pairs-per-s", 5e10, "one GPU's rate: 8192 squared over `pair` of nesy bench"),
    ("--floor-us", 300, "the time of a step with next to no work"),
    ("--latency-us", 5, "the time of one hop between two GPUs"),
    ("--gigabytes-per-s", 25, "the network's bandwidth for one GPU"),
)


@dataclass(frozen=True)
class Step:
    pictures: float
    gradient_bytes: float
    exchange_bytes: float  # of one picture
    reductions: float
    exchanges: int  # 1 if the run had the pair term; the steps that have it are projected


def read_step(run: Path) -> Step:
    metrics = json.loads((run / "metrics.json").read_bytes())
    if metrics["ranks"] < 2:
        raise ValueError("one rank sends nothing; use a run on two or more")
    timing, reduced, exchanged = (
        metrics["timing"],
        metrics["traffic"]["all_reduce"],
        metrics["traffic"]["exchange"],
    )
    pictures = round(timing["train_items_per_s"] * timing["train_s"] / timing["steps"])
    return Step(
        pictures=pictures,
        gradient_bytes=reduced["payload_bytes"] / timing["steps"],
        exchange_bytes=exchanged["payload_bytes"] / max(exchanged["calls"], 1) / pictures,
        reductions=reduced["calls"] / timing["steps"],
        exchanges=min(exchanged["calls"], 1),
    )


def seconds(step: Step, pictures: float, gpus: int, machine: argparse.Namespace) -> list[float]:
    """Compute, pair term, latency and bandwidth, for a global batch of `pictures`."""
    hops = (2 * step.reductions + step.exchanges) * math.ceil(math.log2(gpus))
    sent = (2 * step.gradient_bytes + step.exchange_bytes * pictures) * (gpus - 1) / gpus
    return [
        machine.floor_us / 1e6 + pictures / gpus / machine.pictures_per_s,
        step.exchanges * pictures**2 / gpus / machine.pairs_per_s,
        hops * machine.latency_us / 1e6,
        sent / (machine.gigabytes_per_s * 1e9),
    ]


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def print_projection(step: Step, machine: argparse.Namespace) -> None:
    print(
        f"A projection, not a measurement. A measured step has {step.pictures:.0f} pictures, "
        f"{step.gradient_bytes:,.0f} bytes of gradients in {step.reductions:g} calls, "
        f"and {step.exchange_bytes:.0f} bytes a picture in the exchange.\n"
    )
    titles = ["Pictures a step", "GPUs", "Compute", "Pairs", "Latency", "Bandwidth"]
    titles += ["Step, ms", "Speed-up", "Efficiency"]
    print_row(*titles)
    print_row(*["---:"] * len(titles))
    for pictures in machine.pictures or (step.pictures, 8192, 262144):
        alone = sum(seconds(step, pictures, 1, machine))
        for gpus in (count for count in (1, 8, 64, 1024) if count <= pictures):
            terms = seconds(step, pictures, gpus, machine)
            times = [f"{1000 * term:.2f}" for term in (*terms, sum(terms))]
            gain = alone / sum(terms)
            print_row(f"{pictures:,.0f}", f"{gpus:,}", *times, f"{gain:.1f}", f"{gain / gpus:.0%}")


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run on two or more ranks")
    parser.add_argument("--pictures", type=positive, nargs="+", help="global batches, in pictures")
    for flag, default, meaning in SETTINGS:
        parser.add_argument(flag, type=positive, default=default, help=f"{meaning} ({default:g})")
    arguments = parser.parse_args()
    try:
        step = read_step(arguments.run)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{arguments.run}: {error}\n")
    except (KeyError, TypeError, ZeroDivisionError):
        parser.exit(2, f"{arguments.run}: metrics.json records no timed steps\n")
    print_projection(step, arguments)


if __name__ == "__main__":
    main()
