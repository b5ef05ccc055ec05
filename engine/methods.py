"""Which method serves which kind of scan."""

from engine.method import Arrays, Kind, Method, Settings
from engine.scans.volume import Volume

KIND_NAMES: dict[Kind, str] = {"lung": "chest CT", "brain": "brain MRI", "bags": "feature table"}

# Only CT has air far below zero, and every CT of a chest holds some.
AIR_BELOW_HU = -500


def make_method(settings: Settings, vocabulary: Arrays | None = None) -> Method:
    """Import and build the method. Without a vocabulary it uses the shipped one."""
    if settings.kind == "brain":
        from engine.brain.method import BrainMethod

        return BrainMethod(settings, vocabulary)
    if settings.kind == "lung":
        from engine.lung.method import LungMethod

        return LungMethod(settings, vocabulary)
    from engine.lung.bag_method import BagMethod

    return BagMethod(settings, vocabulary)


def kind_of(volume: Volume) -> Kind:
    """The method that a scan calls for, by its modality or else its values."""
    if volume.acquisition.modality in ("CT", "MR"):
        return "lung" if volume.acquisition.modality == "CT" else "brain"
    return "lung" if (volume.voxels[::4, ::4, ::4] < AIR_BELOW_HU).mean() > 0.01 else "brain"
