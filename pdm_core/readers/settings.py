"""machine.toml: its keys, their checks, and the machine that they describe."""

import difflib
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from pdm_core.errors import BadFile, InputError
from pdm_core.machine import Bearing, Event, FaultOrders, Frozen, Machine, Unit
from pdm_core.readers.folders import SETTINGS_FILE, read_text
from pdm_core.readers.times import DateOrder, naive

RATES_HZ = (100, 10**8)


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):  # which would count as 1
        raise ValueError("expected a number")
    return value


Positive = Annotated[PositiveFloat, BeforeValidator(_no_truth_value)]


def _channel_list(value: object) -> tuple[str | int, ...]:
    channels = tuple(value) if isinstance(value, list | tuple) else (value,)
    for channel in channels:
        if not (isinstance(channel, str) or (type(channel) is int and channel >= 1)):
            raise ValueError(f"{channel!r} is neither a name nor a column number from 1")
    if not channels or len(set(map(str, channels))) < len(channels):
        raise ValueError("name at least one channel, and each only once")
    return channels


class Geometry(Frozen):
    elements: int = Field(ge=3)
    element_diameter: Positive
    pitch_diameter: Positive
    contact_angle: float = Field(default=0, ge=0, le=90)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.element_diameter >= self.pitch_diameter:
            raise ValueError("element_diameter must be below pitch_diameter, in the same unit")
        return self


class BearingSettings(Frozen):
    channels: Annotated[tuple[str | int, ...], BeforeValidator(_channel_list)] = ()
    files: str | None = None
    speed_ratio: Positive = 1.0
    geometry: Geometry | None = None
    fault_orders: FaultOrders | None = None
    events: tuple[Event, ...] = ()

    @field_validator("events", mode="before")
    @classmethod
    def _times_are_dates(cls, events: Any) -> Any:
        """Pydantic would take 20260304 for seconds since 1970."""
        for event in events if isinstance(events, list) else ():
            time = event.get("time", "") if isinstance(event, dict) else ""
            if not isinstance(time, date | str) or str(time).isdigit():
                raise ValueError(f"write the time {time} like 2026-03-04T08:00:00")
        return events

    @model_validator(mode="after")
    def _one_source_of_orders(self) -> Self:
        if self.geometry and self.fault_orders:
            raise ValueError("give geometry or fault_orders, not both")
        if self.fault_orders and self.fault_orders.cage >= 1:
            raise ValueError("fault_orders are multiples of shaft speed, so cage is below 1")
        return self

    def bearing(self, name: str) -> Bearing:
        derived = FaultOrders.from_geometry(**dict(self.geometry)) if self.geometry else None
        return Bearing(
            name=name,
            channels=tuple(map(str, self.channels)),
            speed_ratio=self.speed_ratio,
            fault_orders=self.fault_orders or derived,
            events=tuple(Event(time=naive(event.time), kind=event.kind) for event in self.events),
        )


class Settings(Frozen):
    name: str | None = Field(default=None, min_length=1, max_length=80, coerce_numbers_to_str=True)
    sample_rate_hz: float | None = Field(default=None, ge=RATES_HZ[0], le=RATES_HZ[1])
    rpm: Positive | None = None
    unit: Unit = "g"
    scale: Positive = 1.0
    interval_s: Annotated[Positive, Field(le=366 * 86_400)] | None = None
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    simulated: bool = False
    bearings: dict[str, BearingSettings] = Field(default_factory=dict)

    @field_validator("unit", mode="before")
    @classmethod
    def _plain_unit(cls, unit: object) -> str:
        return str(unit).strip().lower().replace("²", "2").replace("^", "")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / SETTINGS_FILE
        try:
            return cls.model_validate(tomllib.loads(read_text(path)))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: not valid TOML: {error}") from None
        except ValidationError as error:
            raise InputError(f"{path}: {'; '.join(map(_explain, error.errors()))}") from None

    def renames_bearings_of(self, known: "Settings") -> bool:
        """Whether this describes bearings of its own, rather than changing the known ones."""
        return not self.bearings.keys() <= known.bearings.keys()

    def over(self, known: "Settings") -> "Settings":
        """What is known of a public data set, changed by the keys that the user has set."""
        bearings = self.bearings
        if not self.renames_bearings_of(known):
            bearings = dict(known.bearings)
            for name, changes in self.bearings.items():
                bearings[name] = bearings[name].model_copy(update=_given(changes))
        return known.model_copy(update=_given(self) | {"bearings": bearings})

    def machine(self, folder: Path, origin: Literal["ims", "cwru", "femto", "plant"]) -> Machine:
        for name, bearing in self.bearings.items():
            if not bearing.channels:
                raise InputError(f"{folder / SETTINGS_FILE}: bearings.{name}.channels is missing")
        return Machine(
            name=self.name or folder.name,
            origin=origin,
            bearings=tuple(bearing.bearing(name) for name, bearing in self.bearings.items()),
            unit=self.unit,
            simulated=self.simulated,
        )

    def for_reading(self) -> dict[str, Any]:
        """Everything that can change a file's signals; events only regroup them."""
        return self.model_dump(exclude={"bearings": {"__all__": {"events"}}}, exclude_unset=True)


def check_rate(rate_hz: float) -> None:
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise BadFile(f"a sample rate of {rate_hz:g} Hz is outside 100 Hz to 100 MHz")


def failed_at(time: datetime | None) -> tuple[Event, ...]:
    return (Event(time=time, kind="failed"),) if time else ()


def _given(model: BaseModel) -> dict[str, Any]:
    return {key: getattr(model, key) for key in model.model_fields_set}


def _explain(error: Any) -> str:
    location = error["loc"]
    key = ".".join(map(str, location))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"] != "extra_forbidden":
        return f"{key} = {error['input']!r}: {error['msg']}"
    nested: dict[str, type[BaseModel]] = {
        "geometry": Geometry,
        "fault_orders": FaultOrders,
        "events": Event,
    }
    outer: dict[int, type[BaseModel]] = {1: Settings, 3: BearingSettings}
    table = outer.get(len(location)) or nested[location[2]]
    if location[-1] in Settings.model_fields:
        return f"unknown key {key}: move {location[-1]} above the first [bearings.NAME] line"
    if close := difflib.get_close_matches(location[-1].lower(), table.model_fields, n=1):
        return f"unknown key {key}: did you mean {close[0]}?"
    return f"unknown key {key}: the keys here are {', '.join(table.model_fields)}"
