"""Writes grounding tasks of the kinds that users bring, each as two manifests and a config."""

import array
import csv
import gzip
import itertools
import random
import re
import struct
import zlib

SPLITS = ("train", "test")
IDX_PARTS = (("train", "train", 16000), ("test", "t10k", 10000))
TASKS = [
    *(f"fashion-{k}" for k in ("half", "evenodd", "sum", "coarse")),
    *(f"cifar10-{k}" for k in ("half", "evenodd", "sum")),
    *(f"mnist-{k}" for k in ("noisy", "missing", "imbalanced", "looks", "count", "any", "sudoku")),
    *(f"vectors-{k}" for k in ("repeats", "lengths", "offsets", "drive")),
]


def write_png(path, side, pixels):
    def chunk(kind, body):
        crc = zlib.crc32(kind + body)
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", crc)

    rows = b"".join(b"\0" + pixels[at : at + side] for at in range(0, side * side, side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)


def write_npy(path, rows):
    shape = (len(rows), len(rows[0]))
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".ljust(117) + "\n"
    numbers = array.array("f", itertools.chain(*rows)).tobytes()
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", 118) + header.encode() + numbers)


def unpack_idx(folder, root):
    for split, prefix, count in IDX_PARTS:
        pixels, classes = (
            gzip.decompress((folder / f"{prefix}-{name}-ubyte.gz").read_bytes())[skip:]
            for name, skip in (("images-idx3", 16), ("labels-idx1", 8))
        )
        for i in range(count):
            (own := root / split / str(classes[i])).mkdir(parents=True, exist_ok=True)
            write_png(own / f"{i}.png", 28, pixels[784 * i : 784 * (i + 1)])


def list_pictures(out, source, folder):
    """{split: the files of each class}. The folder has IDX files, or SPLIT/CLASS/PICTURE."""
    root = out / source
    if not root.exists() and (folder / "train").is_dir():
        root.symlink_to(folder.resolve())
    elif not root.exists():
        unpack_idx(folder, root)
    return {
        split: [
            sorted(str(file.relative_to(out)) for file in own.iterdir())
            for own in sorted((root / split).iterdir())
        ]
        for split in SPLITS
    }


def write_config(out, name, knowledge):
    files = f'train = "{name}-train.csv"; test = "{name}-test.csv";'
    (out / f"{name}.cfg").write_text(
        f'data = {{ format = "manifest"; {files} }};\nknowledge = {{ {knowledge} }};\n'
    )


def write_pictures(out, name, files, kind):
    """A class's pictures are dealt without repeats until they run out."""
    value_of = kind.get("value", int)
    for split, count in zip(SPLITS, (kind.get("examples", 1500), 600), strict=True):
        rng, decks, lines = random.Random(f"1 {split}"), {}, ["example,image,label,z"]
        for example in range(count):
            classes = kind.get(f"draw_{split}", kind["draw"])(rng)
            label = kind["label"]([value_of(c) for c in classes])
            if split == "train" and rng.random() < kind.get("noise", 0):
                label = kind["label"]([value_of(c) for c in kind["draw"](rng)])
            for c in classes:
                decks[c] = decks.get(c) or rng.sample(files[split][c], len(files[split][c]))
                lines.append(f"{example},{decks[c].pop()},{label},{value_of(c)}")
        (out / f"{name}-{split}.csv").write_text("\n".join(lines) + "\n")
    objects = kind.get("objects", "objects = 2;")
    concepts = f"concepts = {{ z = {kind['values']}; }};"
    write_config(out, name, f'{objects} {concepts} label = "{kind["formula"]}";')


def sudoku(rng):
    """A valid 4 × 4 grid; half of them with one cell changed."""
    digits = rng.sample(range(4), 4)
    rows, columns = (
        [2 * band + i for band in rng.sample(range(2), 2) for i in rng.sample(range(2), 2)]
        for _ in range(2)
    )
    grid = [digits[(2 * (r % 2) + r // 2 + c) % 4] for r in rows for c in columns]
    if rng.random() < 0.5:
        at = rng.randrange(16)
        grid[at] = (grid[at] + rng.randrange(1, 4)) % 4
    return grid


def uniform(values):
    return lambda rng: rng.choices(range(values), k=2)


def among(*pairs):
    return lambda rng: rng.sample(rng.choice(pairs), 2)


GROUPS = [
    *([4 * r + c for c in range(4)] for r in range(4)),
    *([4 * r + c for r in range(4)] for c in range(4)),
    *([8 * (b // 2) + 2 * (b % 2) + at for at in (0, 1, 4, 5)] for b in range(4)),
]
SUM = dict(label=sum, formula="sum(z)")
BAG = dict(
    draw=lambda rng: rng.choices(range(10), k=rng.randint(2, 8)),
    value=lambda c: int(c == 9),
    values=2,
    objects="objects = 8; fewest_objects = 2;",
    examples=800,
)
EVEN_ODD = among((0, 6), (2, 8), (4, 6), (4, 8), (1, 5), (3, 7), (1, 9), (3, 9))
KINDS = {
    "half": dict(SUM, values=5, draw=among((0, 0), (0, 1), (2, 3), (2, 4)), draw_test=uniform(5)),
    "evenodd": dict(SUM, values=10, draw=EVEN_ODD, draw_test=uniform(10), examples=2500),
    "sum": dict(SUM, values=10, draw=uniform(10), examples=2500),
    "noisy": dict(SUM, values=10, draw=uniform(10), noise=0.15),
    "missing": dict(SUM, values=10, draw=uniform(8)),
    "imbalanced": dict(
        SUM,
        values=5,
        draw=lambda rng: rng.choices(range(5), (70, 15, 8, 5, 2), k=2),
        draw_test=uniform(5),
    ),
    "looks": dict(SUM, values=2, draw=uniform(10), value=lambda c: c % 2),
    "count": dict(BAG, **SUM),
    "any": dict(BAG, label=lambda z: int(any(z)), formula="any(z)"),
    "coarse": dict(
        values=10,
        draw=uniform(10),
        label=lambda z: f"{sum(v in (5, 7, 9) for v in z)} {z.count(8)}",
        formula="[count(v in [5, 7, 9] for v in z), count(v == 8 for v in z)]",
    ),
    "sudoku": dict(
        values=4,
        draw=sudoku,
        objects="objects = 16;",
        examples=300,
        label=lambda z: int(all(len({z[at] for at in group}) == 4 for group in GROUPS)),
        formula=f"all(distinct(z[at] for at in group) == 4 for group in {GROUPS})",
    ),
}

FACTS = dict(green=0.5, red=0.3, car=0.2, person=0.1)
FACTS |= dict(left_lane=0.5, left_block=0.2, right_lane=0.5, right_block=0.2)
DRIVING = (
    "let stop = red[0] or car[0] or person[0]; [green[0] and not stop, stop, "
    "left_lane[0] and not left_block[0], right_lane[0] and not right_block[0]]"
)


def write_vectors(out, name):
    """Five classes under Half's sums, or eight facts of a street under driving rules."""
    rng, kind = random.Random(1), name.split("-")[1]

    def noise(size, spread=1.0):
        return [rng.gauss(0, spread) for _ in range(size)]

    def near(centre, scale, spread):
        return [scale * a + b for a, b in zip(centre, noise(16, spread), strict=False)]

    def street(split, example):
        z = [int(rng.random() < chance) for chance in FACTS.values()]
        green, stop = z[0], z[1] | z[2] | z[3]
        shown = [centre for value, centre in zip(z, centres, strict=False) if value]
        rows.append([n + sum(centre[at] for centre in shown) for at, n in enumerate(noise(64))])
        label = f"{green & ~stop} {stop} {z[4] & ~z[5]} {z[6] & ~z[7]}"
        lines.append(f"{name}-{split}.npy,{example},{label},{str(z)[1:-1]}")

    def pair(split, example):
        for c in (both := KINDS["half"]["draw" if split == "train" else "draw_test"](rng)):
            lines.append(f"{example},{name}-{split}.npy,{len(rows)},{sum(both)},{c}")
            rows.append(vector_of[kind](c))

    centres = [noise(64) for _ in range(15)]
    vector_of = {
        "repeats": lambda c: centres[3 * c + rng.randrange(3)][:16],
        "lengths": lambda c: near(centres[0], 1 + c, 0.1),
        "offsets": lambda c: near(centres[c], 1, 0.3) + [1000.0] * 4,
    }
    drives = kind == "drive"
    for split, count in zip(SPLITS, (2000, 600), strict=True):
        rows = []
        lines = ["image,row,label," + ",".join(FACTS) if drives else "example,image,row,label,z"]
        for example in range(count):
            (street if drives else pair)(split, example)
        write_npy(out / f"{name}-{split}.npy", rows)
        (out / f"{name}-{split}.csv").write_text("\n".join(lines) + "\n")
    facts = " ".join(f"{fact} = 2;" for fact in FACTS)
    driving = f'objects = 1; concepts = {{ {facts} }}; label = "{DRIVING}";'
    adding = 'objects = 2; concepts = { z = 5; }; label = "sum(z)";'
    write_config(out, name, driving if drives else adding)


def write_supervised(out, task):
    """TASK-truth: each picture is an example of its own, labelled with its concept."""
    for split in SPLITS:
        with (out / f"{task}-{split}.csv").open() as file:
            rows = list(csv.DictReader(file))
        with (out / f"{task}-truth-{split}.csv").open("w") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(row | dict(example=i, label=row["z"]) for i, row in enumerate(rows))
    values = re.search(r"z = (\d+);", (out / f"{task}.cfg").read_text())[1]
    knowledge = f'objects = 1; concepts = {{ z = {values}; }}; label = "z[0]";'
    write_config(out, f"{task}-truth", knowledge)


def write_all(out, folders):
    """folders: {source: where its pictures are}."""
    out.mkdir(parents=True, exist_ok=True)
    for task in TASKS:
        source, kind = task.split("-")
        if (out / f"{task}.cfg").exists():
            continue
        if source == "vectors":
            write_vectors(out, task)
        else:
            write_pictures(out, task, list_pictures(out, source, folders[source]), KINDS[kind])
        if kind != "drive":
            write_supervised(out, task)
