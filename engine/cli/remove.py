"""`kinscan remove`."""

from engine.cli.options import CohortArgument, IdsArgument, JsonOption
from engine.cli.output import show


def remove(folder: CohortArgument, ids: IdsArgument, as_json: JsonOption = False) -> None:
    """Erase scans from a cohort. Their own files are not touched.

    Example: kinscan remove study case-007 case-012
    """
    from engine.api.cohorts.upkeep import remove

    changed = remove(folder, ids)
    show(changed, as_json, [changed.sentence])
