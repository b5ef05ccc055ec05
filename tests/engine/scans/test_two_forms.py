"""Files whose place in the patient is stated twice, or not at all."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from engine.api.measuring import measure
from engine.api.reading import convert, read
from engine.errors import ScanError
from engine.scans.read import read_labels
from engine.scans.write import write_volume
from tests.support.dicom_phantom import HU

SCANNER = nib.affines.from_matvec(np.diag([-0.5, -0.75, 2]), (20, 30, -140))
TURN = Rotation.from_euler("x", 12, degrees=True).as_matrix()
TURNED = nib.affines.from_matvec(TURN, (-6, 11, 8)) @ SCANNER
REGISTERED = nib.affines.from_matvec(1.1 * TURN, (-6, 11, 8)) @ SCANNER


def saved(path, voxels, qform=(None, 0), sform=(None, 0)):
    image = nib.Nifti1Image(voxels.T, None)
    image.set_qform(*qform)
    image.set_sform(*sform)
    nib.save(image, path)
    return path


def place_in_itk(path):
    image = sitk.ReadImage(path)
    return [*image.GetOrigin(), *image.GetSpacing(), *image.GetDirection()]


@pytest.mark.parametrize(
    "forms",
    [
        ((SCANNER, 1), (REGISTERED, 2)),
        ((SCANNER, 1), (REGISTERED, 4)),
        ((TURNED, 2), (SCANNER, 1)),
    ],
)
def test_two_forms_are_measured_in_scanner_space_and_both_kept(tmp_path, forms):
    scan = saved(tmp_path / "scan.nii", HU, *forms)
    volume = read(scan)
    np.testing.assert_allclose(volume.grid.affine[:3, 3], (-20, -30, -140), atol=1e-4)
    assert volume.grid.voxel_ml == pytest.approx(0.75e-3)
    labels = (HU % 3).astype(np.uint8)
    for name in ("out.nii.gz", "out.nrrd"):
        write_volume(tmp_path / name, labels, volume)
        np.testing.assert_allclose(place_in_itk(tmp_path / name), place_in_itk(scan), atol=1e-4)
    written = nib.load(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(written.affine, nib.load(scan).affine, atol=1e-4)
    np.testing.assert_array_equal(written.get_fdata().T, labels)
    # A mask may come from a program that follows either form.
    for form, _ in forms:
        mask = saved(tmp_path / "mask.nii", labels, sform=(form, 2))
        np.testing.assert_array_equal(read_labels(mask, volume.grid), labels)


def bare_metaimage(path, spacing=""):
    header = f"NDims = 3\nDimSize = 12 10 8\n{spacing}ElementType = MET_SHORT\n"
    path.write_bytes(f"{header}ElementDataFile = LOCAL\n".encode() + HU.tobytes())
    return path


def test_an_nrrd_states_no_orientation_that_was_not_known(tmp_path):
    scan = bare_metaimage(tmp_path / "a.mha", "ElementSpacing = 0.5 0.75 2\n")
    convert(scan, tmp_path / "b.nrrd")
    header = (tmp_path / "b.nrrd").read_bytes().partition(b"\n\n")[0]
    assert b"superior" not in header
    assert place_in_itk(tmp_path / "b.nrrd") == place_in_itk(scan)
    again = read(tmp_path / "b.nrrd")
    assert (again.sides_known, again.warnings) == (False, read(scan).warnings)


def test_a_file_without_a_spacing_is_viewed_but_not_measured(tmp_path):
    np.testing.assert_array_equal(read(bare_metaimage(tmp_path / "a.mha")).voxels, HU)
    convert(tmp_path / "a.mha", tmp_path / "b.nii")
    for name in ("a.mha", "b.nii"):
        with pytest.raises(ScanError, match="does not state the size of its voxels"):
            measure(tmp_path / name)
