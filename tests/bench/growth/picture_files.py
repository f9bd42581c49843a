"""Writes grounding data of any size, from the embedded sample's digits."""

import gzip
import io
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
BOXES_A_FILE = 40


def read_sample(name):
    raw = gzip.decompress(next((ROOT / "data/mnist-sample").glob(name + "*")).read_bytes())
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(
        np.frombuffer(raw, ">u4", raw[3], 4)
    )


def write_idx(folder, pictures):
    """With noise, so that no two are alike. The test files hold a sixth as many."""
    draw = np.random.default_rng(1).integers
    for stem, count in (("train", pictures), ("t10k", pictures // 6)):
        images, labels = read_sample(f"{stem}-images"), read_sample(f"{stem}-labels")
        chosen = draw(len(labels), size=count)
        noisy = images[chosen] ^ draw(16, size=(count, 28, 28), dtype=np.uint8)
        for name, array in (("images-idx3", noisy), ("labels-idx1", labels[chosen])):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{stem}-{name}-ubyte").write_bytes(header + array.tobytes())


def write_pictures(folder, count):
    """0.png and so on."""
    files = []
    for image in read_sample("train-images")[:100]:
        Image.fromarray(image).save(file := io.BytesIO(), "png")
        files.append(file.getvalue())
    for i in range(count):
        (folder / f"{i}.png").write_bytes(files[i % len(files)])


def write_rows(folder, rows, columns, cells_of):
    """An example's two rows lie far apart."""
    with (folder / "train.csv").open("w") as out:
        print(f"example,label,digit,{columns}", file=out)
        for row in range(rows):
            example = row % (rows // 2)
            print(f"e{example},{2 * (example % 10)},{example % 10},{cells_of(row)}", file=out)


def write_manifest(folder, rows):
    """Every row is another box of 8 by 8."""

    def box(row):
        file, place = divmod(row, BOXES_A_FILE)
        y, x = divmod(place, 20)
        return f"{file}.png,{x},{y},{x + 8},{y + 8}"

    write_pictures(folder, rows // BOXES_A_FILE)
    write_rows(folder, rows, "image,x1,y1,x2,y2", box)


def write_features(folder, rows):
    np.save(folder / "features.npy", np.random.default_rng(1).random((rows, 64), np.float32))
    write_rows(folder, rows, "image,row", lambda row: f"features.npy,{row}")


def write_voc(folder, files):
    box = "<bndbox><xmin>{}</xmin><ymin>1</ymin><xmax>28</xmax><ymax>28</ymax></bndbox>"
    objects = "".join(
        f"<object><name>arco-apuntado</name>{box.format(x)}</object>" for x in range(1, 7)
    )
    (gothic := folder / "G").mkdir()
    write_pictures(gothic, files)
    for i in range(files):
        (gothic / f"{i}.xml").write_text(f"<annotation>{objects}</annotation>")


def write_element_lists(folder, facades):
    rows = (f"{i},gothic,{1 + i % 5},{i % 7}\n" for i in range(facades))
    (folder / "lists.csv").write_text("image,style,arco-apuntado,pinaculo-gotico\n" + "".join(rows))
