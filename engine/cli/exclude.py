"""`kinscan exclude`."""

from typing import Annotated

from typer import Option

from engine.cli.options import CohortArgument, IdsArgument, JsonOption
from engine.cli.output import emit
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
    from engine.cohort.upkeep import exclude_scans

    if bool(reason.strip()) == undo:
        raise InputError("Give a --reason to exclude scans, or --undo to take them back.")
    exclude_scans(folder, ids, reason)
    done = "included" if undo else "excluded"
    emit(as_json, {done: ids}, [f"{done.capitalize()} {', '.join(ids)}."])
