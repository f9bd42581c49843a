"""Converts generated annotation files of growing size, and prints a Markdown table.

Fails if a conversion takes 1 GB of memory, loses a relation, or slows by half as files grow.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from pathlib import Path

CLASSES, PREDICATES = 150, 50
ENTITIES, RELATIONS = 20, 16  # an image
SIZE = {"width": 800, "height": 600}


def names(stem, count):
    return [f"{stem}{i}" for i in range(count)]


def draw_scene(image):
    """Entities as (id, class, [x, y, w, h]), and relations as (place, place, predicate)."""
    draw = random.Random(image).randrange
    entities = [
        (image * ENTITIES + i, draw(CLASSES), [draw(400), draw(300), draw(1, 400), draw(1, 300)])
        for i in range(ENTITIES)
    ]
    return entities, [(i, draw(i + 1, ENTITIES), draw(PREDICATES)) for i in range(RELATIONS)]


def coco(images):
    def numbered(stem, count):
        return ({"id": i, "name": name} for i, name in enumerate(names(stem, count)))

    return {
        "images": ({"id": i, "file_name": f"{i}.jpg", **SIZE} for i in range(images)),
        "annotations": (
            {"id": number, "image_id": i, "category_id": category, "bbox": box}
            for i in range(images)
            for number, category, box in draw_scene(i)[0]
        ),
        "rel_annotations": (
            {
                "image_id": i,
                "subject_id": i * ENTITIES + subject,
                "object_id": i * ENTITIES + object_,
                "predicate_id": predicate,
            }
            for i in range(images)
            for subject, object_, predicate in draw_scene(i)[1]
        ),
        "categories": numbered("c", CLASSES),
        "rel_categories": numbered("p", PREDICATES),
    }


def visual_genome(images):
    for image in range(images):
        entities, relations = draw_scene(image)
        objects = [
            {"object_id": number, "name": f"c{category}", **dict(zip("xywh", box, strict=True))}
            for number, category, box in entities
        ]
        yield {
            "image_id": image,
            "relationships": [
                {"predicate": f"p{predicate}", "subject": objects[s], "object": objects[o]}
                for s, o, predicate in relations
            ],
        }


def psg(images):
    def record(image):
        entities, relations = draw_scene(image)
        return {
            "image_id": image,
            **SIZE,
            "segments_info": [{"id": n + 1, "category_id": c} for n, c, _ in entities],
            "annotations": [{"bbox": [x, y, x + w, y + h]} for _, _, (x, y, w, h) in entities],
            "relations": relations,
        }

    return {
        "data": map(record, range(images)),
        "thing_classes": names("c", CLASSES),
        "predicate_classes": names("p", PREDICATES),
    }


FORMATS = {"train.json": coco, "relationships.json": visual_genome, "psg.json": psg}


def write(out, value):
    """Streams records as an array, or a dict of them as an object, without white space."""
    is_object = isinstance(value, dict)
    out.write("{" if is_object else "[")
    for i, item in enumerate(value):
        out.write(("," if i else "") + json.dumps(item, separators=(",", ":")))
        if is_object:
            out.write(":")
            write(out, value[item])
    out.write("}" if is_object else "]")


def generate(path, size):
    """Grows the file until it has that size. Returns its number of images."""
    images = 1000
    while True:
        with path.open("w") as out:
            write(out, FORMATS[path.name](images))
        if path.stat().st_size >= size:
            return images
        images = int(images * size / path.stat().st_size) + 1


def check(nesy, config):
    """The report, the CPU seconds and the peak resident MB."""
    with subprocess.Popen([nesy, "check", config, "--json"], stdout=subprocess.PIPE) as process:
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("nesy check failed")
    return json.loads(report), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(nesy, name, megabytes):
    """Prints a row, and returns the CPU seconds for each MB."""
    data_format = FORMATS[name].__name__
    with tempfile.TemporaryDirectory() as folder:
        path, config = Path(folder, name), Path(folder, "check.cfg")
        images = generate(path, megabytes * 1e6)
        settings = f'format = "{data_format}"; dir = "."; cache = ".";'
        config.write_text(f'family = "neurorule"; data = {{ {settings} }};')
        report, seconds, peak = check(nesy, config)
        _, again, _ = check(nesy, config)
        size, cache = path.stat().st_size / 1e6, Path(report["cache"]).stat().st_size / 1e6
    relations = sum(split["relations"] for split in report["splits"].values())
    print(
        f"| {data_format} | {size:.0f} | {relations:,} | {seconds:.1f} | {peak:.0f} | {cache:.0f} "
        f"| {again:.2f} |",
        flush=True,
    )
    if relations != images * RELATIONS or peak >= 1000:
        raise SystemExit(f"expected {images * RELATIONS:,} relations in under 1000 MB")
    return seconds / size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", default="build/nesy")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[50, 250, 500])
    options = parser.parse_args()
    print("| Format | File, MB | Relations | CPU s | Peak MB | Cache, MB | CPU s from the cache |")
    print("| --- " * 7 + "|")
    for name in FORMATS:
        costs = [measure(options.nesy, name, size) for size in sorted(options.megabytes)]
        if costs[-1] > 1.5 * costs[0]:
            raise SystemExit("the time grows faster than the file")


if __name__ == "__main__":
    main()
