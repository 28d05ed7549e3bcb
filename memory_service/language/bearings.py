"""Pointing a task at what would shape it: from "Where shall we eat?" to "I have coeliac disease".

An embedding puts a task near other tasks, and far from the allergy, injury or budget that should
decide the answer. So each of some areas of life has a fitted direction along which such statements
score high, and a task's vector is given the directions of the areas that it is near.
"""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from memory_service.language.heads import WEIGHTS_FOLDER, Floats

BEARINGS = "bearings"
_SHARPNESS = 20
_NO_AREA = 0.25  # a task that is less like any area than this gets little of any direction


@dataclass(frozen=True, slots=True)
class Bearings:
    """`areas` and `directions` have a unit column for each area. `centre` is the mean task."""

    centre: Floats
    areas: Floats
    directions: Floats

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(**{name: saved[name].astype(np.float32) for name in saved})

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{k: v.astype(np.float16) for k, v in asdict(self).items()})

    def of(self, task: Floats) -> Floats:
        """Give what to add to a task's vector from `HEADS_MODEL`. It is at most of unit length."""
        offset = task - self.centre
        odds = np.exp(_SHARPNESS * (offset @ self.areas / np.linalg.norm(offset) - _NO_AREA))
        bearing: Floats = self.directions @ (odds / (1 + odds.sum()))
        return bearing

    def of_every_area(self) -> Floats:
        """Give the unit direction of what people tell of themselves, in whatever area."""
        total: Floats = self.directions.sum(axis=1)
        return total / np.float32(np.linalg.norm(total))


@cache
def load_bearings() -> Bearings:
    return Bearings.read(WEIGHTS_FOLDER / f"{BEARINGS}.npz")
