"""transformers' Mask2Former, as `nesy bench --only mask2former` times it."""

import time

import torch
import transformers
from timing import on_gpu
from torch.utils.flop_counter import FlopCounterMode

SIDE, MASKS, CLASSES, STEPS = 512, 12, 133, 3


def bench_vision(args):
    stages = [f"stage{n}" for n in (1, 2, 3, 4)]
    backbone = transformers.SwinConfig(drop_path_rate=0.3, out_features=stages)
    config = transformers.Mask2FormerConfig(backbone_config=backbone, num_labels=CLASSES)
    model = transformers.Mask2FormerForUniversalSegmentation(config).train()
    if args.compile:
        model.model.compile(dynamic=False)  # the matching and the losses depend on the data
    pixels, masks = torch.randn(1, 3, SIDE, SIDE), torch.zeros(MASKS, SIDE, SIDE)
    for mask in masks:
        top, left, height, width = torch.randint(1, SIDE // 2, (4,))
        mask[top : top + height, left : left + width] = 1
    classes = torch.randint(CLASSES, (MASKS,))

    def step():
        model(pixels, mask_labels=[masks], class_labels=[classes]).loss.backward()
        if on_gpu():
            torch.cuda.synchronize()
        return time.perf_counter()

    times = [step() for _ in range(1 + STEPS)]
    result = {"seconds": (times[-1] - times[0]) / STEPS, "way": "transformers"}
    if not args.compile:
        with FlopCounterMode(display=False) as counter:
            step()
        result["operations"] = counter.get_total_flops()
    return result
