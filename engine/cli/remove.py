"""`kinscan remove`."""

from engine.cli.options import CohortArgument, IdsArgument, JsonOption
from engine.cli.output import emit


def remove(folder: CohortArgument, ids: IdsArgument, as_json: JsonOption = False) -> None:
    """Erase scans from a cohort. Their own files are not touched.

    Example: kinscan remove study case-007 case-012
    """
    from engine.cohort.upkeep import remove_scans

    remove_scans(folder, ids)
    emit(as_json, {"removed": ids}, [f"Removed {', '.join(ids)}."])
