"""The public chest CTs at full in-plane resolution: seven people, one in two kernels."""

from engine.scans.read import list_series, read_scan, read_series
from tests.support.real_data import real_path

VOLUMES = ("lidc-0002", "lctsc-s1-101", "petctdx-a0001")
GAPPED = ("4dlung-113", "lctsc-s1-102", "lctsc-s1-103", "rider-1225316081")
PEOPLE = (*VOLUMES, *GAPPED)


def real_lung(person):
    """A person's scan; for petctdx-a0001, the smooth one."""
    if person == "petctdx-a0001":
        return two_kernels()[0]
    return read_scan(
        real_path(f"lung/gapped/{person}.nii.gz" if person in GAPPED else f"lung/{person}")
    )


def two_kernels():
    """One study in its smooth and its sharp kernel."""
    found = list_series(real_path("lung/petctdx-a0001"))
    return sorted(map(read_series, found), key=lambda volume: volume.acquisition.kernel)
