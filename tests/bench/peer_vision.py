"""Times transformers' Mask2Former as `nesy bench --only mask2former` does, and prints JSON."""

import argparse
import json
import resource
import time

import torch
import transformers

SIDE, MASKS, CLASSES, STEPS = 512, 12, 133, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    stages = [f"stage{n}" for n in (1, 2, 3, 4)]
    backbone = transformers.SwinConfig(drop_path_rate=0.3, out_features=stages)
    config = transformers.Mask2FormerConfig(backbone_config=backbone, num_labels=CLASSES)
    model = transformers.Mask2FormerForUniversalSegmentation(config).train()
    pixels, masks = torch.randn(1, 3, SIDE, SIDE), torch.zeros(MASKS, SIDE, SIDE)
    for mask in masks:
        top, left, height, width = torch.randint(1, SIDE // 2, (4,))
        mask[top : top + height, left : left + width] = 1
    classes = torch.randint(CLASSES, (MASKS,))
    times = []
    for _ in range(1 + STEPS):
        model(pixels, mask_labels=[masks], class_labels=[classes]).loss.backward()
        times.append(time.perf_counter())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"pictures_per_s": STEPS / (times[-1] - times[0]), "peak_memory_mb": memory}))


if __name__ == "__main__":
    main()
