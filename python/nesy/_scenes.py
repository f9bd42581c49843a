"""Scenes for a NeuroRule model, as the library takes them."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nesy import _library
from nesy._errors import BadInput
from nesy._inputs import Array, Stacks, as_array, as_vectors
from nesy._library import c_text


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A model of boxes takes `width`, `height`, `boxes` and `classes`. One with vision or a
    detector takes the `image`, which gives the size.

    boxes: [entities, 4] as x1, y1, x2, y2 in pixels.
    classes: [entities] names.
    scores: [entities] the detector's confidences; 1 by default.
    features: [entities, features], if the model was trained with them.
    """

    width: int = 0
    height: int = 0
    boxes: ArrayLike = ()
    classes: Sequence[str] | None = None
    scores: ArrayLike | None = None
    features: ArrayLike | None = None
    image: ArrayLike | None = None


class Scenes:
    """`array` points into what this object keeps."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._kept: list[Any] = []
        if not isinstance(scenes, Sequence) or not all(isinstance(s, Scene) for s in scenes):
            raise BadInput("scenes: expected a list of nesy.Scene")
        converted = [self._scene(scene, f"scenes[{i}]") for i, scene in enumerate(scenes)]
        self.array = (_library.Scene * len(converted))(*converted)

    def _numbers(self, given: ArrayLike, name: str, count: int, axes: int) -> Array:
        array = as_vectors(as_array(given, name))
        if array.ndim != axes or len(array) != count:
            raise BadInput(f"{name}: has the shape {array.shape}, but there are {count} boxes")
        self._kept.append(array)
        return array

    def _scene(self, scene: Scene, name: str) -> _library.Scene:
        boxes = as_array(scene.boxes, f"{name}.boxes")
        if boxes.size and boxes.shape[1:] != (4,):
            raise BadInput(f"{name}.boxes: has the shape {boxes.shape}; expected [entities, 4]")
        count = boxes.size // 4
        if scene.classes is not None and len(scene.classes) != count:
            raise BadInput(f"{name}: has {count} boxes and {len(scene.classes)} classes")
        given = np.ones(count) if scene.scores is None else scene.scores
        scores = self._numbers(given, f"{name}.scores", count, 1)
        entities = (_library.Entity * count)()
        result = _library.Scene(int(scene.width), int(scene.height), count, 0, entities)
        for at, entity in enumerate(entities):
            entity.box[:], entity.score = boxes[at].tolist(), scores[at]
            if scene.classes is not None:
                entity.class_name = c_text(str(scene.classes[at]))
        if scene.features is not None:
            features = self._numbers(scene.features, f"{name}.features", count, 2)
            result.feature_count = features.shape[1]
            for entity, row in zip(entities, features, strict=True):
                entity.features = row.ctypes.data
        if scene.image is not None:
            picture = Stacks(as_array(scene.image, f"{name}.image")[None], f"{name}.image")
            result.image = ctypes.cast(picture.images(), ctypes.POINTER(_library.Image))
            self._kept.append(picture)
        self._kept += [entities, result]
        return result
