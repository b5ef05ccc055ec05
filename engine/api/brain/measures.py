"""What `measure` gives for a T1: named structures, their volumes and what is normal for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from engine.api.result import Result, Table
from engine.brain.segment.names import Side, structures
from engine.brain.segment.names import Structure as Structure
from engine.brain.segment.norms import Person, Sex, person_of, shipped_norms
from engine.editing.labels import EDITED_TRAIT
from engine.errors import InputError
from engine.method import Facts, Matrix
from engine.scans.volume import Volume
from engine.words import capitalised

CURVE_CENTILES = (5, 25, 50, 75, 95)
OLDEST_AGE = 125
SIDES: tuple[Side, Side] = ("left", "right")


@dataclass(frozen=True)
class StructureVolume:
    """The volume of one structure, or of several together, which then have no `label`."""

    name: str
    side: Side | None
    label: int | None
    group: str
    ml: float
    percent_icv: float
    centile: float | None
    # Left minus right as a percentage of their mean, for a structure with two sides.
    asymmetry_percent: float | None
    labels: tuple[int, ...] = field(repr=False)

    @property
    def title(self) -> str:
        return Structure(0, self.name, self.side).title

    @property
    def ml_text(self) -> str:
        return f"{self.ml:,.{0 if self.ml >= 100 else 1 if self.ml >= 10 else 2}f}"

    @property
    def sentence(self) -> str:
        parts = [f"{self.ml_text} mL", f"{self.percent_icv:.2f}% of the intracranial volume"]
        if self.centile is not None:
            parts.append(f"centile {self.centile_text}")
        if self.asymmetry_percent is not None:
            parts.append(f"asymmetry {self.asymmetry_text}")
        both = " (both sides)" if self.asymmetry_percent is not None and not self.side else ""
        return f"{capitalised(self.title)}{both}: {', '.join(parts)}."

    @property
    def asymmetry_text(self) -> str:
        """How far the larger side exceeds the other."""
        if self.asymmetry_percent is None:
            return "–"
        size = f"{abs(self.asymmetry_percent):.0f}%"
        return size if size == "0%" else f"{'L' if self.asymmetry_percent > 0 else 'R'} +{size}"

    @property
    def centile_text(self) -> str:
        """The centile, whole. So small a reference cannot tell the outermost ones apart."""
        if self.centile is None:
            return "–"
        return "<1" if self.centile < 1 else ">99" if self.centile > 99 else f"{self.centile:.0f}"

    @property
    def is_unusual(self) -> bool:
        """Whether it lies outside the outermost curves."""
        low, *_, high = CURVE_CENTILES
        return self.centile is not None and not low <= self.centile <= high


@dataclass(frozen=True, eq=False, kw_only=True)
class BrainMeasures(Result):
    """A T1's structures. `labels` lies on the scan's grid, with FreeSurfer's label numbers."""

    facts: Facts = field(repr=False)
    labels: Volume = field(repr=False)
    volumes_ml: Mapping[int, float] = field(repr=False)
    # The estimate in `facts`, or the volume of the mask on the scan's grid where that is more.
    icv_ml: float
    age: float | None = None
    sex: Sex | None = None

    @property
    def legend(self) -> Mapping[int, Structure]:
        """The name, side, group and colour of each label."""
        return structures()

    @property
    def title(self) -> str:
        return "SYNTHETIC scan: structures" if self.labels.synthetic else "Structures"

    @property
    def headline(self) -> list[tuple[str, ...]]:
        """The figures that a reader looks for first: each in mL, its name and any centile."""
        tiles: list[tuple[str, ...]] = [(f"{self.icv_ml:,.0f}", "Intracranial, mL")]
        for name, title in (("hippocampus", "Hippocampi, mL"), ("ventricles", "Ventricles, mL")):
            one = self.total(name)
            centile = [] if self.withheld else [f"centile {one.centile_text}"]
            tiles.append((one.ml_text, title, *centile))
        return tiles

    def by_side(self, names: Iterable[str]) -> Table:
        """Return a table to read, of these structures or groups, with left beside right."""
        rows = []
        for name in names:
            both = self.total(name)
            sides = [self.total(name, side) for side in SIDES if self._labels(name, side)]
            cells = [
                one.ml_text if self.withheld else f"{one.ml_text} ({one.centile_text})"
                for one in (both, *sides)
            ]
            rows.append([capitalised(name), *[*cells, "–", "–"][:3], both.asymmetry_text])
        unit = "mL" if self.withheld else "mL (centile)"
        return Table(["Structure", unit, "Left", "Right", "Asymmetry"], rows, self.title)

    def for_person(self, age: float | None, sex: str | None) -> "BrainMeasures":
        """Return the same volumes with the centiles for this age and sex, which takes no time."""
        return replace(self, age=checked_age(age), sex=checked_sex(sex))

    @cached_property
    def withheld(self) -> str | None:
        """Why there are no centiles, or None if there are."""
        if self.age is None:
            return "Centiles need the person’s age."
        person = person_of(self.age, self.sex, self.facts)
        reasons = shipped_norms().objections(person, self.facts)
        return f"Centiles are withheld: {'; '.join(reasons)}." if reasons else None

    @property
    def centile_sentence(self) -> str:
        """What the centiles are and how far they can be trusted, or why there are none."""
        norms, people = shipped_norms(), {"F": "women", "M": "men", None: "people"}[self.sex]
        size = "brain outline" if self.facts.traits["stripped"] else "head size"
        return self.withheld or (
            f"Centiles are among {people} aged {int(self.age or 0)} with this {size}. The "
            f"reference is small: {norms.count} healthy IXI heads aged {norms.ages[0]} to "
            f"{norms.ages[1]}, from one scanner. Another scanner can shift them, and one volume "
            "in ten lies outside 5 to 95 by chance."
        )

    @cached_property
    def structures(self) -> tuple[StructureVolume, ...]:
        return tuple(
            self._volume(one.name, one.side, [one.label], one.label) for one in self.legend.values()
        )

    @cached_property
    def groups(self) -> tuple[StructureVolume, ...]:
        """Each lobe and other group, with both its sides."""
        names = dict.fromkeys(one.group for one in self.legend.values())
        return tuple(map(self.total, names))

    def total(self, name: str, side: Side | None = None) -> StructureVolume:
        """Return a structure or group by its name, on one `side` or else on both together."""
        labels = self._labels(name, side)
        if not labels:
            raise InputError(f"There is no structure “{Structure(0, name, side).title}”.")
        return self._volume(name, side, labels, labels[0] if len(labels) == 1 else None)

    def curves(self, volume: StructureVolume) -> tuple[Matrix, Matrix] | None:
        """Return ages, and mL [centile, age] for CURVE_CENTILES; None if centiles are withheld."""
        if (person := self._person) is None:
            return None
        norms = shipped_norms()
        ages = np.arange(norms.ages[0], norms.ages[1] + 2.0)
        return ages, norms.curves_ml(volume.labels, person, ages, CURVE_CENTILES)

    def json_fields(self) -> Mapping[str, object]:
        return {
            "icv_ml": self.icv_ml,
            "structures": self.structures,
            "groups": self.groups,
            "age": self.age,
            "sex": self.sex,
            "centiles": {"withheld": self.withheld, "sentence": self.centile_sentence},
            "synthetic": self.labels.synthetic,
            "mask_edited": EDITED_TRAIT in self.facts.traits,
            "protocol": self.facts.traits,
        }

    def rows(self) -> Table:
        """Return one row a structure. Each row says how far it can be trusted."""
        own = "label", "name", "side", "group", "ml", "percent_icv", "centile", "asymmetry_percent"
        notes = {
            "icv_ml": self.icv_ml,
            "synthetic": self.labels.synthetic,
            "centiles": self.centile_sentence,
            "warnings": " ".join(self.warnings),
        }
        rows = [[*(getattr(one, key) for key in own), *notes.values()] for one in self.structures]
        return Table([*own, *notes], rows, self.title)

    @property
    def _person(self) -> Person | None:
        if self.age is None or self.withheld:
            return None
        return person_of(self.age, self.sex, self.facts)

    def _labels(self, name: str, side: Side | None) -> list[int]:
        named = (one for one in self.legend.values() if name in (one.name, one.group))
        return [one.label for one in named if side in (None, one.side)]

    def _volume(
        self, name: str, side: Side | None, labels: Sequence[int], label: int | None
    ) -> StructureVolume:
        ml, left, right = (
            sum(self.volumes_ml.get(each, 0.0) for each in chosen)
            for chosen in (labels, self._labels(name, "left"), self._labels(name, "right"))
        )
        person = self._person
        return StructureVolume(
            name,
            side,
            label,
            self.legend[labels[0]].group,
            round(ml, 3),
            round(100 * ml / self.icv_ml, 4),
            round(shipped_norms().centile(labels, ml, person), 2) if person else None,
            round(200 * (left - right) / (left + right), 2) if left + right else None,
            tuple(labels),
        )


def checked_age(age: float | None) -> float | None:
    if age is not None and not 0 <= age <= OLDEST_AGE:
        raise InputError(f"{age:g} is no age in years.", argument="age")
    return age


def checked_sex(sex: str | None) -> Sex | None:
    if sex and sex.casefold() not in ("f", "m", "female", "male"):
        raise InputError(f"The sex “{sex}” is not known. Give F or M.", argument="sex")
    return None if not sex else "F" if sex[0] in "Ff" else "M"


def person_in(labels: Mapping[str, str]) -> tuple[float | None, Sex | None]:
    """Return the age and sex that a cohort's labels give, each if it is plain."""
    cells = {name.casefold(): cell.casefold() for name, cell in labels.items()}
    age, sex = cells.get("age", ""), cells.get("sex") or cells.get("gender")
    is_age = age.replace(".", "", 1).isdecimal() and float(age) <= OLDEST_AGE
    is_sex = sex in ("f", "m", "female", "male")
    return float(age) if is_age else None, checked_sex(sex) if is_sex else None
