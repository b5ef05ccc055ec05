"""`kinscan exclude`."""

from typing import Annotated

from typer import Option

from engine.cli.options import CohortArgument, IdsArgument, JsonOption
from engine.cli.output import show
from engine.errors import InputError


def exclude(
    folder: CohortArgument,
    ids: IdsArgument,
    reason: Annotated[str, Option("--reason", help="Why; it is kept with the cohort.")] = "",
    undo: Annotated[bool, Option("--undo", help="Take the scans back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Keep scans out of every result. They stay listed, and are counted as excluded.

    Example: kinscan exclude study case-007 --reason "mask leaks into the stomach"
    """
    from engine.api.cohorts.upkeep import exclude, include

    if bool(reason.strip()) == undo:
        raise InputError("Give a --reason to exclude scans, or --undo to take them back.")
    changed = include(folder, ids) if undo else exclude(folder, ids, reason=reason)
    show(changed, as_json, [changed.sentence])
