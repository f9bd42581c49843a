"""Scores nesy's seeded predictions again, and exits with 1 if a figure differs by over 1e-6.

- The sgbench protocol goes through that package's own files, matching and averages.
- AP50 goes through pycocotools.
- The other protocols have no package. Their rules are restated here, over sgbench's IoUs.

The table has the packages' values that tests/neurorule/eval/test_scene_oracle.c expects.
"""

import argparse
import contextlib
import io
import itertools
import json
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import sgbench.file
import sgbench.io
import sgbench.match
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
from machine import print_header, print_row

# As in tests/support/random_scenes.h.
WIDTH, HEIGHT, CLASSES, PREDICATES, TRAINING = 24, 16, 4, 6, 6
HELD_CLASS, HELD_PREDICATE = 3, 4
GROUPS = {"containment": {0}, "support": {1, 3}, "contact": {2}}
CUTOFFS = (20, 50, 100)
SCENES = 80
TOLERANCE = 1e-6


class Entities:
    def __init__(self, record):
        rows = np.array(record["rows"], int).reshape(-1, 7)
        self.boxes = rows[:, :4].astype(float)
        self.classes, self.scores, self.crowds = rows[:, 4:].T
        self.map = np.array(record["map"]).reshape(HEIGHT, WIDTH)
        self.masks = self.map == np.arange(len(rows))[:, None, None]


class Scene:
    def __init__(self, record):
        self.truths, self.predictions = Entities(record["truths"]), Entities(record["predictions"])
        self.relations = [tuple(relation) for relation in record["relations"]]
        count = len(self.predictions.classes)
        probabilities = np.array(record["probabilities"], int).reshape(count, count, PREDICATES)
        self.rankings = {"": self.rank(probabilities, True), "ng_": self.rank(probabilities, False)}

    def rank(self, probabilities, graph_constraint):
        s, o, p = np.indices(probabilities.shape).reshape(3, -1)
        scores = self.predictions.scores[s] * self.predictions.scores[o] * probabilities.ravel()
        offered = s != o
        if graph_constraint:
            offered &= p == probabilities.argmax(2)[s, o]
        order = np.argsort(-scores[offered], kind="stable")
        return np.stack([s, o, p], 1)[offered][order[: max(CUTOFFS)]].tolist()

    def by_class(self, relation):
        return self.truths.classes[relation[0]], self.truths.classes[relation[1]], relation[2]


class Package:
    """sgbench.file.evaluate on files in a folder."""

    def __init__(self, scenes, masks, folder):
        self.scenes, self.masks, self.folder = scenes, masks, folder
        for i, scene in enumerate(scenes if masks else []):
            colours = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
            colours[..., 0] = scene.truths.map + 1
            Image.fromarray(colours).save(folder / f"{i}.png")
            layers = np.concatenate([scene.predictions.masks, np.zeros((1, HEIGHT, WIDTH), bool)])
            sgbench.io.write_layered_seg_mask(layers, folder / f"{i}.tiff")
        self.predictions = {prefix: self.write_predictions(prefix) for prefix in ("", "ng_")}

    def write_predictions(self, prefix):
        images = []
        for i, scene in enumerate(self.scenes):
            pairs = zip(scene.predictions.classes, scene.predictions.boxes, strict=True)
            entities = [{"category": int(c), "bbox": box.tolist()} for c, box in pairs]
            # The package fails on an empty list, so each gets an entity that no triplet uses.
            entities.append({"category": CLASSES, "bbox": [0, 0, 1, 1]})
            images.append(
                {"id": i, "annotation": entities, "triplets": scene.rankings[prefix]}
                | {"seg_filename": f"{i}.tiff"}
            )
        path, text = (
            self.folder / f"{prefix}predictions",
            json.dumps({"version": 1, "images": images}),
        )
        if not self.masks:
            path.write_text(text)
            return path
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("triplets.json", text)
            for image in images:
                archive.write(self.folder / image["seg_filename"], image["seg_filename"])
        return path

    def recalls(self, prefix, relations):
        # The package's mean is NaN if a predicate is absent.
        present = {p for listed in relations for _, _, p in listed}
        records = [
            {
                "image_id": i,
                "pan_seg_file_name": f"{i}.png",
                "annotations": [
                    {"category_id": int(c), "bbox": box.tolist()}
                    for c, box in zip(scene.truths.classes, scene.truths.boxes, strict=True)
                ],
                "segments_info": [
                    {"id": t + 1, "category_id": int(c)} for t, c in enumerate(scene.truths.classes)
                ],
                "relations": listed,
            }
            for i, (scene, listed) in enumerate(zip(self.scenes, relations, strict=True))
        ]
        truth = {"predicate_classes": [""] * PREDICATES, "data": records}
        path = self.folder / "truth.json"
        path.write_text(json.dumps(truth | {"test_image_ids": list(range(len(records)))}))
        figures = sgbench.file.evaluate(path, self.predictions[prefix], self.folder)
        complete = len(present) == PREDICATES
        return {k: (figures[f"R@{k}"], figures[f"mR@{k}"] if complete else None) for k in CUTOFFS}


class Restated:
    """The protocols as docs/guide/scene-data.md words them."""

    def __init__(self, scenes, masks, given, protocol):
        self.scenes, self.masks, self.given, self.protocol = scenes, masks, given, protocol
        self.matches = [self.match(scene.truths, scene.predictions) for scene in scenes]

    def match(self, truths, predictions):
        agree = predictions.classes[:, None] == truths.classes
        masks = self.masks and self.protocol != "vg"
        if agree.size == 0 or self.given and (masks or self.protocol == "singlempo"):
            return agree & np.eye(*agree.shape, dtype=bool)
        if masks:
            ious = [[sgbench.match.mask_iou(a, b) for b in truths.masks] for a in predictions.masks]
        else:
            grown = np.array([0, 0, 1, 1]) * (self.protocol == "vg")
            ious = sgbench.match.box_iou(predictions.boxes + grown, truths.boxes + grown)
        ious = agree * ious
        if self.protocol != "singlempo":
            return ious >= 0.5
        ious = ious * (np.arange(ious.shape[1]) == ious.argmax(1)[:, None])
        return (ious > 0.5) & (np.arange(len(ious))[:, None] == ious.argmax(0))

    def recalls(self, prefix, relations):
        figures = {}
        for k in CUTOFFS:
            by_scene, by_predicate = [], {}
            for scene, match, listed in zip(self.scenes, self.matches, relations, strict=True):
                top = scene.rankings[prefix][:k]
                hits = [
                    (p, any(q == p and match[a, s] and match[b, o] for a, b, q in top))
                    for s, o, p in (listed if self.protocol == "vg" else set(listed))
                ]
                by_scene += [np.mean([hit for _, hit in hits])] if hits else []
                for p in {p for p, _ in hits}:
                    by_predicate.setdefault(p, []).append(np.mean([h for q, h in hits if q == p]))
            figures[k] = np.mean(by_scene), np.mean([np.mean(r) for r in by_predicate.values()])
        return figures


def recall_figures(scorer, scenes):
    """By nesy's dotted names."""

    def recalls(prefix, counts):
        return scorer.recalls(
            prefix, [[r for r in scene.relations if counts(scene.by_class(r))] for scene in scenes]
        )

    def unseen(triple):
        return HELD_CLASS in triple[:2] or triple[2] == HELD_PREDICATE

    trained = {s.by_class(r) for s in scenes[:TRAINING] for r in s.relations if r[0] != r[1]}
    figures = {}
    for prefix in ("", "ng_"):
        for k, (recall, mean) in recalls(prefix, lambda _: True).items():
            figures |= {f"{prefix}recall_{k}": recall, f"{prefix}mean_recall_{k}": mean}
            figures[f"{prefix}f_{k}"] = 2 * recall * mean / (recall + mean)
        for k, (recall, _) in recalls(prefix, lambda triple: triple not in trained).items():
            figures[f"{prefix}zero_shot_recall_{k}"] = recall
    for name, members in GROUPS.items():
        figures[f"{name}_recall_50"] = recalls("", lambda t, m=members: t[2] in m)[50][0]
    for name, counts in (("seen", lambda triple: not unseen(triple)), ("unseen", unseen)):
        for k, (recall, mean) in recalls("", counts).items():
            figures |= {f"{name}.recall_{k}": recall, f"{name}.mean_recall_{k}": mean}
    return {name: value for name, value in figures.items() if value is not None}


def coco_of(lists, masks):
    records = []
    for image, entities in enumerate(lists):
        for i, (x1, y1, x2, y2) in enumerate(entities.boxes):
            record = {"id": len(records) + 1, "image_id": image, "area": 1}
            record |= {"category_id": int(entities.classes[i]), "score": int(entities.scores[i])}
            record |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": int(entities.crowds[i])}
            if masks:
                record["segmentation"] = rle.encode(np.asfortranarray(entities.masks[i], np.uint8))
            records.append(record)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i, "width": WIDTH, "height": HEIGHT} for i in range(len(lists))],
        "categories": [{"id": c} for c in range(CLASSES)],
        "annotations": records,
    }
    coco.createIndex()
    return coco


def ap50(scenes, masks):
    with contextlib.redirect_stdout(io.StringIO()):
        truths = coco_of([scene.truths for scene in scenes], masks)
        predictions = coco_of([scene.predictions for scene in scenes], masks)
        evaluation = COCOeval(truths, predictions, "segm" if masks else "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[1]


def compare(build, seed, regions, source):
    """The expected figures by protocol, and how many of nesy's differ."""
    command = [build / "scene-file", str(seed), str(SCENES), regions, source]
    printed = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    scenes = [Scene(record) for record in printed["scenes"]]
    masks, given = regions == "masks", source == "given"
    expected = {
        protocol: recall_figures(Restated(scenes, masks, given, protocol), scenes)
        for protocol in ("vg", "openpsg", "singlempo")
    }
    with tempfile.TemporaryDirectory() as folder:
        expected["sgbench"] = recall_figures(Package(scenes, masks, Path(folder)), scenes)
    expected["sgbench"]["ap50"] = ap50(scenes, masks)
    wrong = 0
    for protocol, figures in expected.items():
        for name, theirs in figures.items():
            part, _, field = name.rpartition(".")
            ours = (printed[protocol][part] if part else printed[protocol])[field]
            if ours is None or not abs(ours - theirs) <= TOLERANCE:
                print(f"{command}: {protocol} {name} is {ours}, not {theirs}", file=sys.stderr)
                wrong += 1
    return expected, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Mean of empty slice")
    shown = ["recall_20", "recall_100", "mean_recall_50", "ng_recall_50", "ng_mean_recall_100"]
    shown += ["zero_shot_recall_50", "support_recall_50", "seen.recall_50", "unseen.recall_50"]
    shown += ["ap50"]
    print_header("Seed 1", *shown)
    compared = wrong = 0
    for case in itertools.product(
        range(1, args.seeds + 1), ("boxes", "masks"), ("detected", "given")
    ):
        expected, differing = compare(args.build, *case)
        compared += sum(len(figures) for figures in expected.values())
        wrong += differing
        if case[0] == 1:
            print_row(", ".join(case[1:]), *(f"{expected['sgbench'][name]:.7f}" for name in shown))
    print(f"\n{wrong} of {compared} scene-graph figures differ.")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
