"""Compares nesy's backbones, Mask2Former and DETR with timm and transformers, in tables."""

import argparse
import copy
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import timm
import torch
import transformers
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
LIMITS = {
    "features": 1e-4,
    "class logits": 1e-3,
    "mask logits": 1e-3,
    "loss": 1e-4,
    "gradients": 1e-3,
}
TIE = 1e-5
SWIN_T = {"embed_dim": 96, "depths": [2, 2, 6, 2], "num_heads": [3, 6, 12, 24], "window_size": 7}
SWIN_L = {
    "embed_dim": 192,
    "depths": [2, 2, 18, 2],
    "num_heads": [6, 12, 24, 48],
    "window_size": 12,
}
SWIN_TINY = {"embed_dim": 4, "depths": [2, 2, 1, 1], "num_heads": [1, 2, 2, 4], "window_size": 3}
DECODERS_TINY = {
    "feature_size": 32,
    "mask_feature_size": 32,
    "hidden_dim": 32,
    "num_attention_heads": 2,
    "encoder_layers": 1,
    "encoder_feedforward_dim": 8,
    "decoder_layers": 4,
    "dim_feedforward": 8,
    "num_queries": 6,
    "num_labels": 3,
    "train_num_points": 52,
}
DETR_LIMIT = 1e-3
DETR_TINY = {
    "d_model": 16,
    "num_queries": 12,
    "encoder_layers": 2,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 12,
    "decoder_layers": 3,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 20,
}
RESNET_TINY = {"embedding_size": 4, "hidden_sizes": [8, 8, 16, 32], "depths": [1, 2, 1, 1]}
LABELS_TINY = ["N/A", "person", "Rain_Coat", "couch", "zebra", "<kite> & co"]


def standardised(pixels):
    return ((pixels / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2).contiguous()


def photographs(paths, height, width):
    opened = [Image.open(path).convert("RGB").resize((width, height)) for path in paths]
    return torch.tensor(np.stack(opened), dtype=torch.float32)


def save_case(path, pixels, sizes=(0, 0, 0), **arrays):
    arrays |= {"pixels": pixels, "sizes": torch.tensor([*pixels.shape[:3], *sizes])}
    flat = {name: value.detach().flatten() for name, value in arrays.items()}
    whole = {
        name for name, value in flat.items() if torch.equal(value.half().float(), value.float())
    }
    save_file(
        {
            name: value.half() if name in whole else value.float().clone()
            for name, value in flat.items()
        },
        path,
    )


def add_noise(model):
    """To every parameter, since many start at 0 or 1 and would then prove nothing."""
    for value in model.parameters():
        fan_in = value[0].numel() if value.dim() > 1 else 25
        value.data += torch.randn_like(value) * 0.5 / fan_in**0.5
    return model


def random_segmenter(swin, **settings):
    torch.manual_seed(1)
    backbone = transformers.SwinConfig(
        **swin, drop_path_rate=0.0, out_features=[f"stage{n}" for n in (1, 2, 3, 4)]
    )
    config = transformers.Mask2FormerConfig(backbone_config=backbone, **settings)
    return add_noise(transformers.Mask2FormerForUniversalSegmentation(config).eval())


def subkey(key, index):
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    return mix((mix(key) + (index + 1) * 0x9E3779B97F4A7C15) % 2**64)


def points_of(key, first, count):
    """As in src/kernels/vision/masks.h."""
    x = np.arange(2 * first, 2 * (first + count), dtype=np.uint32) * np.uint32(
        0x9E3779B9
    ) + np.uint32(key % 2**32)
    x = (x ^ x >> 16 ^ np.uint32(key >> 32)) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return torch.tensor((((x ^ x >> 16) >> 9) + 0.5) / 2**23, dtype=torch.float32).view(count, 2)


def loss_at_our_points(model, pixels, masks, classes):
    """Runs the model's own criterion, whose draws of torch.rand are replaced by nesy's points."""
    config, criterion = model.config, model.criterion
    points, candidates = config.train_num_points, 3 * config.train_num_points
    predictions = iter([config.decoder_layers - 1, *range(config.decoder_layers - 1)])
    draws, match, draw = [], criterion.matcher.forward, torch.rand

    def matcher(*arguments, **named):
        prediction = next(predictions)
        draws.extend(points_of(subkey(n + 1, 0), 0, points)[None] for n in range(len(masks)))
        pairs = match(*arguments, **named)
        keys = [
            subkey(subkey(n + 1, 1), prediction * len(own) + mask)
            for n, (_, own) in enumerate(pairs)
            for mask in own.tolist()
        ]
        for first, count in ((0, candidates), (candidates, points - int(0.75 * points))):
            draws.append(torch.stack([points_of(key, first, count) for key in keys]))
        return pairs

    with (
        mock.patch.object(criterion.matcher, "forward", matcher),
        mock.patch(
            "torch.rand",
            lambda *size, **named: draws.pop(0) if len(size) == 3 else draw(*size, **named),
        ),
    ):
        return model(standardised(pixels), mask_labels=masks, class_labels=classes)


def predict(model, pixels, signs=None):
    """The outputs, and the logit nearest 0 of those that steer attention, over the largest.

    Attention jumps where such a logit changes sign. Those within TIE of 0 take any `signs`."""
    nearest, rest = [], signs

    def settle(_, arguments, outputs):
        nonlocal rest
        logits = torch.nn.functional.interpolate(outputs[0], arguments[2], mode="bilinear").flatten(
            2
        )
        sizes = logits.abs() / logits.abs().max()
        nearest.append(sizes.min().item())
        if rest is None:
            return outputs
        own, rest = rest[: logits.numel()].view_as(logits), rest[logits.numel() :]
        return outputs[0], torch.where(sizes < TIE, own < 0, outputs[1])

    with (
        model.model.transformer_module.decoder.mask_predictor.register_forward_hook(settle),
        torch.no_grad(),
    ):
        return model(standardised(pixels)), min(nearest)


def is_clear_of_kinks(model, pixels):
    """Whether neither attention nor the last map's ReLU could turn on rounding."""
    nearest = []
    relu = model.model.pixel_level_module.decoder.layer_1[2]
    with relu.register_forward_pre_hook(lambda _, x: nearest.append(x[0].abs().min().item())):
        return min(predict(model, pixels)[1], *nearest) > 10 * TIE


def write_learning_case(folder, gradient_type):
    """Weights in F16, on a size that needs every kind of padding."""
    model = random_segmenter(SWIN_TINY, **DECODERS_TINY).half()
    model.save_pretrained(folder)
    model.float()
    draws = (torch.randint(0, 256, (2, 70, 45, 3)).float() for _ in range(100))
    pixels = next(draw for draw in draws if is_clear_of_kinks(model, draw))
    classes = torch.tensor([[2, 0, 2, 1], [1, 0, -1, -1]])
    counts = (classes >= 0).sum(1).tolist()
    places = torch.stack(
        [
            torch.randint(-1, count, (5, 5)).repeat_interleave(14, 0).repeat_interleave(9, 1)
            for count in counts
        ]
    )
    masks = [
        (own == torch.arange(count).view(-1, 1, 1)).float()
        for own, count in zip(places, counts, strict=True)
    ]
    out = loss_at_our_points(model, pixels, masks, [own[own >= 0] for own in classes])
    out.loss.backward()
    save_case(
        folder / "case.safetensors",
        pixels,
        (3, 4, model.config.train_num_points),
        places=places,
        classes=classes,
        loss=out.loss,
        class_logits=out.class_queries_logits,
        mask_logits=out.masks_queries_logits,
    )
    # These keep the names that the running version of transformers uses in memory.
    (folder / "gradients").mkdir(exist_ok=True)
    gradients = {
        name: value.grad.to(gradient_type).contiguous()
        for name, value in model.named_parameters()
        if value.grad is not None
    }
    save_file(gradients, folder / "gradients/model.safetensors")
    (folder / "gradients/config.json").write_text('{"model_type": "mask2former"}\n')


def errors_of(tool, *arguments):
    done = subprocess.run([tool, *arguments], stdout=subprocess.PIPE, check=True)
    return {name: error for name, error in json.loads(done.stdout).items() if error is not None}


def load_backbone(folder):
    """A function from pictures of 0 to 1 to features, with the library's own statistics."""
    config = json.loads((folder / "config.json").read_text())
    kind = config.get("model_type")
    if kind is None:
        model = timm.create_model(config["architecture"]).eval()
        model.load_state_dict(load_file(folder / "model.safetensors"), strict=False)
        model.reset_classifier(0)
        mean, deviation = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    else:
        model = transformers.AutoModel.from_pretrained(folder).float().eval()
        processor = json.loads((folder / "preprocessor_config.json").read_text())
        mean, deviation = processor["image_mean"], processor["image_std"]

    @torch.no_grad()
    def features(pictures):
        x = ((pictures - torch.tensor(mean)) / torch.tensor(deviation)).permute(0, 3, 1, 2)
        if kind == "vit":  # its pooler is one more layer, which classifiers lack
            return model(x, interpolate_pos_encoding=True).last_hidden_state[:, 0]
        # transformers' Swin keeps the windows that it has chosen for one size.
        return copy.deepcopy(model)(x).pooler_output if kind else model(x)

    return features


def save_backbone_case(path, features, pixels, size):
    """Pillow scales each channel, in floats."""
    planes = (pixels / 255).permute(0, 3, 1, 2).contiguous().numpy()
    scaled = [
        [Image.fromarray(plane).resize(size[::-1], Image.Resampling.BICUBIC) for plane in picture]
        for picture in planes
    ]
    scaled = torch.tensor(np.array([[np.array(plane) for plane in own] for own in scaled]))
    pictures = scaled.permute(0, 2, 3, 1).clamp(0, 1).expand(-1, -1, -1, 3)
    save_case(path, pixels, (pixels.shape[3], *size), features=features(pictures))


def backbone_rows(args, scratch):
    for folder in args.backbones:
        features = load_backbone(folder)
        # transformers' Swin fails where a stage is smaller than a window.
        odd = (250, 333) if "swin" in folder.name else (97, 150)
        for given, size in (((224, 224), (224, 224)), (odd, odd), ((32, 32), (224, 224))):
            save_backbone_case(scratch / "case", features, photographs(args.photos, *given), size)
            title = f"{folder.name}, {given[0]} × {given[1]}"
            title += f" enlarged to {size[0]}" if given != size else ""
            yield title, errors_of(args.tool, folder, scratch / "case"), True


def write_backbone_fixtures(root, resnet):
    """Tiny random models in F16, each with a case in colour and a grey one that is scaled."""
    torch.manual_seed(1)
    sizes = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 7}
    models = {
        "vit": transformers.ViTForImageClassification(
            transformers.ViTConfig(**sizes, intermediate_size=20, image_size=28)
        ),
        "dinov2": transformers.Dinov2Model(
            transformers.Dinov2Config(**sizes, mlp_ratio=2, image_size=35, layer_norm_eps=1e-3)
        ),
        "swin": transformers.SwinForImageClassification(
            transformers.SwinConfig(**SWIN_TINY | {"window_size": 2}, patch_size=2, image_size=32)
        ),
    }
    for name, model in models.items():
        add_noise(model).half().save_pretrained(root / name)
        processor = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.2, 0.25], "size": 32}
        (root / name / "preprocessor_config.json").write_text(json.dumps(processor) + "\n")
    for name in [*models, "resnet"]:
        features = load_backbone(resnet if name == "resnet" else root / name)
        (root / name).mkdir(exist_ok=True)
        colour, grey = (torch.randint(0, 256, (2, *s)).float() for s in ((37, 51, 3), (9, 50, 1)))
        save_backbone_case(root / name / "colour.safetensors", features, colour, (37, 51))
        save_backbone_case(root / name / "grey.safetensors", features, grey, (35, 35))


def segmenter_rows(args, scratch):
    write_learning_case(scratch / "tiny", torch.float32)
    yield "Tiny, 70 × 45", errors_of(args.tool, scratch / "tiny"), True
    models = {"Swin-T": (SWIN_T, 100), "Swin-L": (SWIN_L, 200)}
    for name in args.swin:
        swin, queries = models[name]
        model, folder = random_segmenter(swin, num_queries=queries, num_labels=133), scratch / name
        model.save_pretrained(folder)
        for height, width in ((384, 384), (250, 333)):
            pixels = photographs(args.photos[:1], height, width)
            signs = None
            for note in ("", ", ties alike"):
                out, _ = predict(model, pixels, signs)
                save_case(
                    folder / "case.safetensors",
                    pixels,
                    (133, 0, 0),
                    class_logits=out.class_queries_logits,
                    mask_logits=out.masks_queries_logits,
                )
                yield f"{name}, {height} × {width}{note}", errors_of(args.tool, folder), bool(note)
                signs = torch.tensor(np.fromfile(folder / "steering.f32", dtype=np.float32))
        shutil.rmtree(folder)


def random_detr(labels, backbone=None, **settings):
    """With noise on the frozen batch norms too, and with queries that differ."""
    torch.manual_seed(1)
    settings["id2label"] = dict(enumerate(labels))
    if isinstance(backbone, str):
        settings["backbone"] = backbone
    else:
        settings["backbone_config"] = transformers.ResNetConfig(**backbone, out_features=["stage4"])
    model = add_noise(transformers.DetrForObjectDetection(transformers.DetrConfig(**settings)))
    for name, value in model.model.backbone.named_buffers():
        value += 0.2 * torch.rand_like(value) - 0.1
        if name.endswith(("bn3.weight", "layer.2.normalization.weight")):
            value *= 0.3  # or a deep network's activations would grow without bound
    model.model.query_position_embeddings.weight.data.normal_(0, 2)
    return model.eval()


@torch.no_grad()
def save_detr_case(path, model, processor, picture):
    """From the file on. Returns the output, and the picture's height and width."""
    upright = ImageOps.exif_transpose(Image.open(picture)).convert("RGB")
    out = model(**processor(upright, return_tensors="pt", input_data_format="channels_last"))
    save_file({"logits": out.logits.flatten(), "boxes": out.pred_boxes.flatten()}, path)
    return out, upright.size[::-1]


def odd_pictures(photo, folder):
    image = Image.open(photo).convert("RGB")
    turned = Image.Exif()
    turned[0x0112] = 6
    image.save(folder / "turned.jpg", exif=turned)
    yield "turned by EXIF", folder / "turned.jpg"
    for mode, (width, height) in (("L", (4001, 3003)), ("RGB", (2500, 40)), ("RGB", (3, 2))):
        image.convert(mode).resize((width, height)).save(folder / "odd.png", compress_level=1)
        yield f"{'grey, ' * (mode == 'L')}{height} × {width}", folder / "odd.png"


def detr_rows(args, scratch):
    """Each has a title, the errors, PyTorch's seconds, and whether it counts."""

    def row(title, folder, model, processor, picture, counts=True):
        for _ in range(2):
            start = time.process_time()
            save_detr_case(scratch / "case", model, processor, picture)
            seconds = time.process_time() - start
        return title, errors_of(args.tool, folder, scratch / "case", picture), seconds, counts

    folder, first = args.detr, args.photos[0]
    model = transformers.DetrForObjectDetection.from_pretrained(folder).eval()
    pillow = transformers.DetrImageProcessorPil.from_pretrained(folder)
    for photo in args.photos:
        yield row(f"{folder.name}, {photo.name}", folder, model, pillow, photo)
    for title, picture in odd_pictures(first, scratch):
        yield row(f"The first, {title}", folder, model, pillow, picture)
    torchvision = transformers.DetrImageProcessor.from_pretrained(folder)
    for photo in args.photos:
        yield row(f"{photo.name}, resized by torchvision", folder, model, torchvision, photo, False)
    others = {
        "timm's ResNet-101": ("resnet101", {"max_height": 500, "max_width": 600}),
        "timm's ResNet-34": ("resnet34", {"height": 333, "width": 250}),
        "transformers' ResNet-50": ({}, {"shortest_edge": 480, "longest_edge": 640}),
    }
    for title, (backbone, size) in others.items():
        model = random_detr(LABELS_TINY, backbone)
        processor = transformers.DetrImageProcessorPil(size=size)
        for part in (model, processor):
            part.save_pretrained(scratch / "detr")
        yield row(f"Random, on {title}", scratch / "detr", model, processor, first)


def print_detr_table(args, scratch):
    torch.set_num_threads(1)
    print(f"\n| DETR and picture | logits | boxes | nesy | PyTorch |\n|{' --- |' * 5}")
    passed = True
    for title, errors, seconds, counts in detr_rows(args, scratch):
        cells = f"{errors['logits']:.1e} | {errors['boxes']:.1e} | {errors['seconds']:.2f} s"
        print(f"| {title} | {cells} | {seconds:.2f} s |", flush=True)
        passed &= not counts or max(errors["logits"], errors["boxes"]) <= DETR_LIMIT
    return passed


def with_other_names(name):
    """As timm spells the ResNet, and as transformers holds the rest in memory."""
    name = name.replace("embedder.embedder.convolution", "conv1")
    name = name.replace("embedder.embedder.normalization", "bn1")
    name = name.replace("shortcut.convolution", "downsample.0")
    name = name.replace("shortcut.normalization", "downsample.1")
    for n in range(4):
        name = name.replace(f"encoder.stages.{n}.layers", f"layer{n + 1}")
        name = name.replace(f"layer.{n}.convolution", f"conv{n + 1}")
        name = name.replace(f"layer.{n}.normalization", f"bn{n + 1}")
    return name


def spread_heads(model, inputs):
    """Random queries are nearly alike. This magnifies their differences in the last layers."""

    def spread(layer, arguments, deviation):
        layer.weight.data *= deviation / (arguments[0][0] @ layer.weight.T).std(0)[:, None]
        layer.bias.data = -layer.weight @ arguments[0][0].mean(0)

    with (
        model.class_labels_classifier.register_forward_pre_hook(lambda *x: spread(*x, 3)),
        model.bbox_predictor.layers[-1].register_forward_pre_hook(lambda *x: spread(*x, 1)),
        torch.no_grad(),
    ):
        model(**inputs)


def write_detr_fixture(folder):
    """A tiny random model in F16, with a picture that it enlarges and one that it shrinks."""
    model = random_detr(LABELS_TINY, RESNET_TINY, **DETR_TINY)
    for layer in model.model.decoder.layers:  # sharp attention, so that queries find other things
        layer.encoder_attn.q_proj.weight.data *= 3
        layer.encoder_attn.o_proj.weight.data *= 3
    processor = transformers.DetrImageProcessorPil(
        size={"shortest_edge": 100, "longest_edge": 150},
        image_mean=[0.4, 0.5, 0.6],
        image_std=[0.3, 0.2, 0.25],
    )
    processor.save_pretrained(folder)
    for name, shape in (("grey", (227, 61)), ("colour", (37, 51, 3))):
        noise = torch.randint(0, 256, shape, dtype=torch.uint8)
        Image.fromarray(noise.numpy()).save(folder / f"{name}.png")
    spread_heads(model, processor(Image.open(folder / "colour.png"), return_tensors="pt"))
    model.half().save_pretrained(folder)
    others = {with_other_names(name): value for name, value in model.state_dict().items()}
    save_file(others, folder / "other_names.safetensors")
    for name in ("grey", "colour"):
        case, picture = folder / f"{name}.safetensors", folder / f"{name}.png"
        out, size = save_detr_case(case, model.float(), processor, picture)
    found = processor.post_process_object_detection(out, threshold=0, target_sizes=[size])[0]
    with open(folder / "colour.txt", "w") as listing:  # score, box in pixels, label
        for at in found["scores"].argsort(descending=True):
            numbers = [found["scores"][at], *found["boxes"][at]]
            print(*(f"{x:.4f}" for x in numbers), LABELS_TINY[found["labels"][at]], file=listing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="build/vision-file")
    parser.add_argument("--photos", type=Path, nargs="+", default=[])
    parser.add_argument("--backbones", type=Path, nargs="*", default=[], help="pretrained folders")
    parser.add_argument("--swin", nargs="*", default=["Swin-T", "Swin-L"])
    parser.add_argument("--detr", type=Path, help="a pretrained folder")
    parser.add_argument("--detr-fixture", type=Path, help="only writes the tiny DETR here")
    parser.add_argument("--fixture", type=Path, help="only writes the tiny case here, for CUnit")
    parser.add_argument(
        "--backbone-fixtures",
        type=Path,
        nargs=2,
        metavar=("OUT", "RESNET"),
        help="only writes the tiny backbones' cases; RESNET is from test-tool resnet",
    )
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if args.backbone_fixtures:
        return write_backbone_fixtures(*args.backbone_fixtures)
    if args.detr_fixture:
        return write_detr_fixture(args.detr_fixture)
    if args.fixture:
        return write_learning_case(args.fixture, torch.bfloat16)
    print(f"| Model and size | {' | '.join(LIMITS)} |\n|{' --- |' * (1 + len(LIMITS))}")
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for rows in (backbone_rows, segmenter_rows):
            for title, errors, counts in rows(args, Path(scratch)):
                cells = [f"{errors[name]:.1e}" if name in errors else "" for name in LIMITS]
                print(f"| {title} | {' | '.join(cells)} |", flush=True)
                passed &= len(errors) > 0 and (
                    not counts or all(errors[name] <= LIMITS[name] for name in errors)
                )
        if args.detr:
            passed &= print_detr_table(args, Path(scratch))
    print(f"\ntransformers {transformers.__version__}, timm {timm.__version__}")
    sys.exit(0 if passed else "an error is above its limit")


if __name__ == "__main__":
    main()
