"""`BoardSpec` and `Backend`: the one boundary between the trainer and any board."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from analogtrain import network
from analogtrain.arrays import Floats, Ints
from analogtrain.controls import Control
from analogtrain.errors import InputError, as_flag, require_type, unknown, whole

MAX_WEIGHTS = 1_000_000
MAX_BITS = 32


@dataclass(frozen=True, kw_only=True)
class BoardSpec:
    """What a board says of itself. Sizes and codes are facts; the rest are hints.

    Give `layers`, or `inputs`, `outputs` and `weights` where the wiring is unknown.
    With `layers`, each of `weight_bits`, `levels`, `weight_range`, `activation` and `bias` may list
    a value for each layer. The first three then read as the largest; `tops`, `lows`, `highs` and
    `code_steps` give each weight's own.
    """

    layers: tuple[int, ...] | None = None
    inputs: int = 0
    outputs: int = 0
    weights: int = 0
    weight_bits: int = 8
    levels: int = 0  # where the count of codes is no power of two; it overrides weight_bits
    weight_range: float = 4.0
    activation: str | tuple[str, ...] = "tanh"
    bias: bool | tuple[bool, ...] = True  # whether a neuron's last weight is its bias
    unipolar: bool = False  # code 0 is weight 0, not -weight_range
    unipolar_inputs: bool = False  # inputs span 0..1, not -1..1
    frozen: Mapping[int, int] = field(default_factory=dict, hash=False)  # index -> its one code
    safe_codes: int | Sequence[int] | None = None  # one code for all, or one each
    writes_wear: bool = False
    rewrites_all: bool = False  # a write programs every cell, and not only those that change
    pulsed: bool = False  # a change of code nudges a cell, whose weight so depends on its history
    samples: int = 1  # samples that the backend averages into a reading; each counts as a read
    write_cost: float = field(default=1.0, compare=False)  # a write takes as long as so many reads
    # Where layers differ, these keep the lists, and override a single value.
    layer_levels: tuple[int, ...] | None = None
    layer_ranges: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        self._settle_sizes()
        self._settle_levels_and_ranges()
        self._settle_codes()
        if not (isinstance(self.write_cost, Real) and 0 <= self.write_cost < math.inf):
            raise InputError(f"write_cost must be a number of reads, not {self.write_cost!r}")
        self._set("write_cost", float(self.write_cost))
        self._set("activation", self._by_layer("activation", self.activation, _activation))
        self._set("samples", whole("samples", self.samples, 1, 1_000_000))

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, so that a spec and a result can be pickled."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _by_layer(self, name: str, given: Any, checked: Callable[[Any], Any]) -> Any:
        """One checked value, or a tuple of them where the layers differ."""
        if not _is_list(given):
            return checked(given)
        if self.layers is None:
            raise InputError(f"{name} lists a value for each layer, so state the board's layers")
        if len(given) != (depth := len(self.layers) - 1):
            raise InputError(
                f"{name} takes one value, or one for each of the {depth} layers after the "
                f"inputs, not {len(given)}"
            )
        values = tuple(map(checked, given))
        return values if len(set(values)) > 1 else values[0]

    def _settle_levels_and_ranges(self) -> None:
        def stated(name: str, kept: Any, checked: Callable[[Any], Any]) -> Any:
            given = getattr(self, name)
            return self._by_layer(name, given if _is_list(given) else kept or given, checked)

        for name in ("layer_levels", "layer_ranges"):
            if _is_list(each := getattr(self, name)):
                self._set(name, tuple(each))

        levels = stated(
            "weight_bits", None, lambda bits: 2 ** whole("weight_bits", bits, 1, MAX_BITS)
        )
        if _is_list(self.levels) or self.levels or self.layer_levels:
            levels = stated(
                "levels", self.layer_levels, lambda n: whole("levels", n, 2, 2**MAX_BITS)
            )
        ranges = stated("weight_range", self.layer_ranges, _weight_range)
        for name, kept, values in (
            ("levels", "layer_levels", levels),
            ("weight_range", "layer_ranges", ranges),
        ):
            self._set(name, max(values) if _is_list(values) else values)
            self._set(kept, values if _is_list(values) else None)
        self._set("weight_bits", (self.levels - 1).bit_length())

    def _settle_sizes(self) -> None:
        for name in ("inputs", "outputs", "weights"):
            require_type(name, getattr(self, name), Real | None, "a whole number")
        if self.layers is not None:
            if np.array(self.layers, object).ndim != 1 or len(self.layers) < 2:
                raise InputError("layers must list the inputs and at least one layer, as (4, 4, 1)")
            layers = tuple(whole("a layer size", n, 1, MAX_WEIGHTS) for n in self.layers)
            self._set("layers", layers)
        self._set("bias", self._by_layer("bias", self.bias, _bias))
        if self.layers is not None:
            weights = network.count_weights(layers, self.bias)
            implied = {"inputs": layers[0], "outputs": layers[-1], "weights": weights}
            for name, size in implied.items():
                if (stated := getattr(self, name)) not in (0, size):
                    raise InputError(f"layers {layers} imply {size} {name}, not {stated}")
                self._set(name, size)
        elif not (self.inputs and self.outputs and self.weights):
            raise InputError("a board needs either layers, or all of inputs, outputs and weights")
        for name in ("inputs", "outputs", "weights"):
            self._set(name, whole(f"the number of {name}", getattr(self, name), 1, MAX_WEIGHTS))

    def _settle_codes(self) -> None:
        tops = np.broadcast_to(self.tops, self.weights)
        if not isinstance(self.frozen, Mapping):
            raise InputError("frozen must map a weight's index to its code, as {3: 128}")
        held = {whole("a frozen index", i, 0, self.weights - 1): c for i, c in self.frozen.items()}
        frozen = {i: whole("a frozen code", c, 0, tops[i]) for i, c in held.items()}
        if len(frozen) == self.weights:
            raise InputError("every weight is frozen, so there is nothing to train")
        self._set("frozen", frozen)
        if self.safe_codes is not None:
            if np.array(self.safe_codes, object).shape not in ((), (self.weights,)):
                raise InputError(f"safe_codes must be one code, or a list of {self.weights}")
            each = np.broadcast_to(np.array(self.safe_codes, object), self.weights).tolist()
            safe = (whole("a safe code", frozen.get(i, c), 0, tops[i]) for i, c in enumerate(each))
            self._set("safe_codes", tuple(safe))

    @cached_property
    def top(self) -> int:
        """The largest code."""
        return self.levels - 1

    @cached_property
    def lowest(self) -> float:
        """The nominal weight of code 0."""
        return 0.0 if self.unipolar else -self.weight_range

    @cached_property
    def code_step(self) -> float:
        """The nominal weight of one code, in the coarsest layer."""
        return float(np.max(self.code_steps))

    # Each of these four is one number where the layers agree, and else an array (weights,).

    @cached_property
    def tops(self) -> Any:
        return self.each_weight(self.layer_levels) - 1 if self.layer_levels else self.top

    @cached_property
    def highs(self) -> Any:
        return self.each_weight(self.layer_ranges) if self.layer_ranges else self.weight_range

    @cached_property
    def lows(self) -> Any:
        return 0.0 if self.unipolar else -self.highs

    @cached_property
    def code_steps(self) -> Any:
        return (self.highs - self.lows) / self.tops

    @property
    def lowest_input(self) -> float:
        return 0.0 if self.unipolar_inputs else -1.0

    @cached_property
    def neurons(self) -> network.Neurons:
        """The stated activation of each layer."""
        return network.Neurons.named(network.for_each_layer(self.activation, self.layers or ()))

    def each_weight(self, by_layer: Sequence[float]) -> Any:
        """An array (weights,), from a value for each layer."""
        shapes = network.matrix_shapes(self.layers or (), self.bias)
        return np.repeat(by_layer, [width * cells for width, cells in shapes])

    def split(self, weights: Floats) -> list[Floats]:
        """A matrix for each layer, as `network.split` gives them."""
        return network.split(weights, self.layers or (), self.bias)

    @cached_property
    def _frozen_arrays(self) -> tuple[Ints, Ints]:
        return np.array(list(self.frozen), np.int64), np.array(list(self.frozen.values()), np.int64)

    @cached_property
    def _coding(self) -> list[Floats]:
        """The constants of `to_codes`, as arrays: NumPy converts a float anew at every call."""
        shift = self.lows / self.code_steps
        # The small lift keeps a weight that sits exactly on a code from falling to the one below.
        constants = (1 / self.code_steps, 0.5 - shift, 1e-6 - shift, 0, self.tops)
        return [np.array(constant, np.float64) for constant in constants]

    def to_codes(self, weights: Floats, truncate: bool = False) -> Ints:
        """The nearest codes (or the next lower), within range, with frozen weights held."""
        scale, to_nearest, to_lower, bottom, top = self._coding
        scaled: Floats = np.multiply(weights, scale)
        scaled += to_lower if truncate else to_nearest
        # fmax and fmin also turn NaN into a valid code, so no arithmetic fault reaches a DAC.
        np.fmin(np.fmax(scaled, bottom, scaled), top, scaled)
        codes = scaled.astype(np.int64)
        if self.frozen:
            indices, held = self._frozen_arrays
            codes[..., indices] = held
        return codes

    def to_weights(self, codes: Ints) -> Floats:
        weights: Floats = np.asarray(codes) * self.code_steps + self.lows
        return weights

    def rounded(self, weights: Floats, truncate: bool = False) -> Floats:
        """The nominal weights of the codes that `to_codes` gives."""
        return self.to_weights(self.to_codes(weights, truncate))

    def weight_bounds(self) -> tuple[Floats, Floats]:
        """The least and the most of each weight, which are equal for a frozen one."""
        ends = np.full(self.weights, np.inf)
        return self.rounded(-ends), self.rounded(ends)

    def checked_codes(self, codes: Any) -> Ints:
        """Codes from outside as an array, or an error that says why the board cannot take them."""
        array = np.asarray(codes)
        if array.shape != (self.weights,):
            raise InputError(f"the board has {self.weights} weights, but got {array.size} codes")
        if array.dtype.kind not in "iu" or array.min() < 0 or (array > self.tops).any():
            tops = " and ".join(str(levels - 1) for levels in self.layer_levels or [self.levels])
            by_layer = ", layer by layer" if self.layer_levels else ""
            raise InputError(f"codes must be whole numbers from 0 to {tops}{by_layer}")
        for index, code in self.frozen.items():
            if array[index] != code:
                raise InputError(f"weight {index} is frozen at code {code}, not {array[index]}")
        return array.astype(np.int64)


def _is_list(value: Any) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _weight_range(value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"weight_range must be a positive number, not {value!r}")
    return float(value)


def _activation(name: Any) -> str:
    if str(name) not in network.ACTIVATIONS:
        raise InputError(unknown("activation", str(name), network.ACTIVATIONS))
    return str(name)


def _bias(value: Any) -> bool:
    require_type("bias", value, Real | np.bool_, "true or false")
    return as_flag("bias", value)


class _NoneOnInstances:
    """A default that the class hides, or a dataclass driver's own field would inherit it."""

    def __get__(self, instance: object, owner: type) -> None:
        if instance is None:
            raise AttributeError


@dataclass
class Ranging:
    """A board's search for its outputs' ranges, which it makes before its first reading."""

    patterns: int
    writes: int
    found: list[tuple[float, float]] | None = None  # a run keeps them, and puts them back


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a backend does beyond the defaults. Nothing about it is inferred from its class."""

    one_exchange: bool = False  # `measure` writes and reads in one round trip
    parks_by_reading: bool = True  # `make_safe` presents a pattern, which counts as a read
    simulated_clock: bool = False  # `pass_time` takes no real time
    ramp_seconds: float = 0.0  # the longest that a call may spend on ramps, which is no hang
    ranging: Ranging | None = None


class Backend(ABC):
    """A board. A driver sets `spec` and writes two methods; the rest have defaults.

    A run calls `open`, measures, calls `make_safe` unless it ends in good order, and calls `close`.
    `spec` may be a property; it is first read after `open`, unless it is there before.
    """

    spec: BoardSpec
    capabilities = Capabilities()
    model: Any = _NoneOnInstances()  # a `Model`; without one, `spec.layers` give a perceptron

    @abstractmethod
    def write_weights(self, codes: Ints) -> None:
        """Program the board: an int array (weights,), each 0 .. levels - 1."""

    @abstractmethod
    def read_outputs(self, inputs: Floats) -> Floats:
        """Present each row of (patterns, inputs), and return (patterns, outputs), all in -1..1.

        Where the spec states `unipolar_inputs`, no input is negative.
        """

    def measure(self, codes: Ints, inputs: Floats) -> Floats:
        """Write, then read. Override this where the link can do both in one exchange."""
        self.write_weights(codes)
        return self.read_outputs(inputs)

    def read_weights(self) -> Ints:
        """The codes nearest to the weights that the board holds, where it can tell."""
        raise InputError(
            "this board cannot tell which weights it holds, so `as_is` has none to begin from; "
            "give `start`"
        )

    def open(self) -> None:  # noqa: B027
        """Connect. It must not change the weights."""

    def close(self) -> None:  # noqa: B027
        """Disconnect, leaving the weights as they are."""

    def make_safe(self) -> None:
        """Write the safe codes, if the spec states some, and park the inputs."""
        try:
            if self.spec.safe_codes is not None:
                self.write_weights(np.array(self.spec.safe_codes, np.int64))
        finally:
            self.read_outputs(np.zeros((1, self.spec.inputs)))

    def pass_time(self, seconds: float) -> None:
        time.sleep(seconds)

    def identity(self) -> str:
        """Text that tells this board from another. `resume` compares it."""
        return type(self).__qualname__

    def weight_controls(self) -> Sequence[Control]:
        """The name, unit and span of what each weight sets, if the board can tell."""
        return ()

    def link_counts(self) -> dict[str, int]:
        """Running totals from the link: `exchanges`, and each kind of fault it recovered from."""
        return {}

    def get_state(self) -> dict[str, Any] | None:
        """Arrays and plain values from which `set_state` replays the board exactly, or None."""
        return None

    def set_state(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Return to a state from `get_state`."""
