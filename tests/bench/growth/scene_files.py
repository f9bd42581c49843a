"""Writes annotation files for any number of images, without white space."""

import json
import random

import h5py
import numpy as np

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


def save(path, value):
    with path.open("w") as out:
        write(out, value)


def write_coco(folder, images):
    save(folder / "train.json", coco(images))


def write_visual_genome(folder, images):
    save(folder / "relationships.json", visual_genome(images))


def write_psg(folder, images):
    save(folder / "psg.json", psg(images))


def write_vrd(folder, images):
    def relations_of(image):
        entities, relations = draw_scene(image)
        ends = [{"category": c, "bbox": [y, y + h, x, x + w]} for _, c, (x, y, w, h) in entities]
        return ({"predicate": p, "subject": ends[s], "object": ends[o]} for s, o, p in relations)

    for split, part in (("train", range(100, images)), ("test", range(100))):
        save(folder / f"annotations_{split}.json", {f"{i}.jpg": relations_of(i) for i in part})
    save(folder / "objects.json", names("c", CLASSES))
    save(folder / "predicates.json", names("p", PREDICATES))


def write_vg150(folder, images):
    draw, image = np.random.default_rng(1).integers, np.arange(images)
    subjects = (image[:, None] * ENTITIES + np.arange(RELATIONS)).flatten()
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file["split"] = 2 * (image % 4 == 3)
        for kind, each in (("box", ENTITIES), ("rel", RELATIONS)):
            file[f"img_to_first_{kind}"] = image * each
            file[f"img_to_last_{kind}"] = image * each + each - 1
        file["labels"] = draw(1, CLASSES + 1, (images * ENTITIES, 1))
        file["boxes_1024"] = draw(200, 400, (images * ENTITIES, 4), np.int32)
        file["relationships"] = np.stack([subjects, subjects + 1], 1).astype(np.int32)
        file["predicates"] = draw(1, PREDICATES + 1, (images * RELATIONS, 1))
    save(folder / "image_data.json", ({"image_id": 5000 + i, **SIZE} for i in range(images)))
    dictionary = {
        "idx_to_label": dict(enumerate(names("c", CLASSES), 1)),
        "idx_to_predicate": dict(enumerate(names("p", PREDICATES), 1)),
    }
    (folder / "VG-SGG-dicts.json").write_text(json.dumps(dictionary))


def write_detections(folder, images):
    """Beside a coco file, with 256 features each."""
    write_coco(folder, images)
    records = (
        {"image_id": image, "category_id": category, "bbox": box, "score": 0.9}
        for image in range(images)
        for _, category, box in draw_scene(image)[0]
    )
    save(folder / "detections.json", records)
    np.save(folder / "features.npy", np.ones((images * ENTITIES, 256), np.float16))
