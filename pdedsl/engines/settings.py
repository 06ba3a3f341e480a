"""Expert choices. Whatever is left as None is derived from the problem."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

MOST_POINTS = 2**22
MOST_WIDTH = 4096
MOST_LAYERS = 32
MOST_WINDOWS = 256

Activation = Literal["tanh", "sin", "silu", "relu"]
Width = Annotated[int, Field(ge=1, le=MOST_WIDTH)]
Points = Annotated[int, Field(ge=1, le=MOST_POINTS)]
Decay = Annotated[float, Field(ge=0, lt=1)]


class _Choice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Layered(_Choice):
    hidden: tuple[Width, ...] = Field(default=(32, 32, 32), min_length=1, max_length=MOST_LAYERS)
    activation: Activation = "tanh"
    first_activation: Activation | None = None

    @property
    def activations(self) -> list[Activation]:
        rest = [self.activation] * (len(self.hidden) - 1)
        return [self.first_activation or self.activation, *rest]


class MLP(_Layered):
    """A dense network. With `scaled=False` it sees the raw coordinates, as in most papers."""

    kind: Literal["mlp"] = "mlp"
    scaled: bool = True


class Separable(_Layered):
    """A sum of `rank` products of one small network for each coordinate."""

    kind: Literal["separable"] = "separable"
    hidden: tuple[Width, ...] = Field(default=(64, 64, 64), min_length=1, max_length=MOST_LAYERS)
    first_activation: Activation | None = "sin"
    rank: Width = 128


class Tucker(_Layered):
    """A sum over all products of small networks: `ranks` of them for each coordinate, in order."""

    kind: Literal["tucker"] = "tucker"
    hidden: tuple[Width, ...] = Field(default=(64, 64, 64), min_length=1, max_length=MOST_LAYERS)
    first_activation: Activation | None = "sin"
    ranks: tuple[Width, ...] = Field(min_length=1)


Shape = MLP | Separable | Tucker


class Adam(_Choice):
    kind: Literal["adam"] = "adam"
    rate: PositiveFloat = 3e-3
    anneal: bool = True
    betas: tuple[Decay, Decay] = (0.9, 0.999)


class SOAP(_Choice):
    """Adam in the eigenbasis of Shampoo's preconditioner, renewed every `renew` steps."""

    kind: Literal["soap"] = "soap"
    rate: PositiveFloat = 1e-2
    anneal: bool = True
    betas: tuple[Decay, Decay] = (0.95, 0.97)
    renew: Annotated[int, Field(ge=1)] = 20


class LevenbergMarquardt(_Choice):
    """Damped Gauss-Newton steps, for an MLP of up to a few thousand weights."""

    kind: Literal["lm"] = "lm"
    damping: PositiveFloat = 1e-2


class Schedule(_Choice):
    """The residual's form, and the values of k in the problem's own units, one for each stage.

    With no values, k starts from the problem's scales, and rises when a stage has settled.
    After the last value, stages go on at that k. `steps` fixes the length of each stage, and
    with values of k it makes those stages the whole run.
    """

    k: tuple[PositiveFloat, ...] | None = Field(default=None, min_length=1)
    steps: PositiveInt | None = None
    residual: Literal["shifted", "plain"] = "shifted"


class Sampler(_Choice):
    """`points` a step inside the domain. `pool` fixes the points that all steps draw from.

    `spread` draws space from a normal distribution with this deviation, on a Space.
    """

    points: Points | None = None
    adaptive: bool = True
    pool: Points | None = None
    spread: PositiveFloat | None = None


class Settings(_Choice):
    """With `balanced=False`, every residual enters the loss as its plain mean square."""

    network: Shape | None = None
    optimizer: Adam | SOAP | LevenbergMarquardt | None = None
    schedule: Schedule = Schedule()
    sampler: Sampler = Sampler()
    windows: Annotated[int, Field(ge=1, le=MOST_WINDOWS)] | None = None
    dtype: Literal["float32", "float64"] | None = None
    balanced: bool = True
