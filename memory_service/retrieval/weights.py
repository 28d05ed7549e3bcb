"""The ranker's weights, which `python -m evals fit` writes."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from memory_service.domain.errors import SetupError
from memory_service.retrieval.signals import SIGNALS

BUILT_IN = Path(__file__).with_name("weights.json")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Calibration(_Frozen):
    """The log-odds that a result is relevant: a `bias`, and a weight for each of `clues`."""

    bias: float
    lead: float = Field(ge=0)
    closeness: float
    coverage: float
    reranker: float = 0


class Weights(_Frozen):
    """A signal that is left out has no weight, and is not computed."""

    signals: dict[str, float] = Field(min_length=1)
    reranker: float = Field(ge=0)
    fast: Calibration
    thorough: Calibration

    @model_validator(mode="after")
    def _signals_exist(self) -> Self:
        if unknown := self.signals.keys() - SIGNALS.keys():
            raise ValueError(f"there is no signal called {min(unknown)!r}")
        return self


def load_weights(path: Path | None = None) -> Weights:
    path = path or BUILT_IN
    try:
        return Weights.model_validate_json(path.read_bytes())
    except OSError as error:
        problem = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    raise SetupError(
        f"The ranker's weights in {path} cannot be used: {problem}. Write them with "
        "`python -m evals fit`, or unset MEMORY_RANKER_WEIGHTS."
    )
