"""The work of `nesy bench` and `nesy train` as careful Python scripts would do it.

Each kind of work prints one JSON object. compare.py runs them beside nesy.
"""

import argparse
import importlib
import json
import resource

import torch

MODULE_OF = {
    **dict.fromkeys(("step", "autoencoder", "pair"), "digits"),
    **dict.fromkeys(("pipeline", "paper"), "pipeline"),
    **dict.fromkeys(("clusters", "warm_up"), "clusters"),
    **{name: name for name in ("reasoning", "rules", "vision", "backbone")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=MODULE_OF)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true", help="through torch.compile")
    parser.add_argument("--instances", type=int, default=8192)
    parser.add_argument("--mode", choices=["direct", "pm"], default="direct")
    parser.add_argument("--side", type=int, default=224, help="backbone: of the pictures")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--plain", action="store_true", help="rules: without tuned gradients")
    parser.add_argument("--mnist", help="pipeline and paper: the folder of IDX files")
    parser.add_argument("--embeddings", help="clusters: what cluster-file has written")
    parser.add_argument("--recipe", nargs="*", default=[], help="nesy's numbers as KEY=VALUE")
    args = parser.parse_args()
    numbers = {key: json.loads(value) for key, value in (item.split("=") for item in args.recipe)}
    args.recipe = lambda group: {
        key.removeprefix(group): value for key, value in numbers.items() if key.startswith(group)
    }
    torch.set_num_threads(args.threads)
    if args.device == "cuda":
        if MODULE_OF[args.work] in ("pipeline", "clusters", "reasoning"):
            parser.error(f"{args.work} runs on the CPU only")
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # as nesy does by default
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    result = getattr(importlib.import_module(MODULE_OF[args.work]), f"bench_{args.work}")(args)
    result["peak_memory_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(result | {"torch": torch.__version__, "device": args.device}))


if __name__ == "__main__":
    main()
