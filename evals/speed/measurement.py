"""One line of the speed table: a measurement, what it is held against, and the target."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Reference:
    """The value that a measurement is compared with."""

    name: str
    value: float


@dataclass(frozen=True, slots=True)
class Measurement:
    """A measured value and its target.

    The target reads: `value` is at most (or at least) `factor` times the reference.
    """

    name: str
    unit: str
    value: float
    reference: Reference
    bound: Literal["at most", "at least"]
    factor: float

    @property
    def ratio(self) -> float:
        return self.value / self.reference.value

    @property
    def met(self) -> bool:
        return self.ratio <= self.factor if self.bound == "at most" else self.ratio >= self.factor
