"""What is filed of a scan, in plain terms. This module loads no DICOM library."""

from dataclasses import dataclass
from typing import Literal

from engine.errors import InputError
from engine.scans.series import Series

Anatomy = Literal["lung", "upper lobe", "middle lobe", "lower lobe", "brain"]
Unit = Literal["mL", "g", "%", "HU", "centile"]


@dataclass(frozen=True)
class Quantity:
    """One figure. Its `key`, of up to 16 characters, is its code where DICOM has none."""

    key: str
    name: str
    value: float
    unit: Unit


@dataclass(frozen=True)
class FiledRegion:
    """A part of the body with its figures. With a `label` it is a segment too."""

    name: str
    anatomy: Anatomy
    side: str | None
    label: int | None
    quantities: tuple[Quantity, ...]


def fileable(series: Series | None) -> Series:
    """Return the series, or refuse one that has no study to file results in."""
    if series is None or not series.is_dicom:
        raise InputError(
            "Only a scan that is read from DICOM has a study in which results can be filed. "
            "Open the original series."
        )
    return series
