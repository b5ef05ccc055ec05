"""The phantom as volume files, written by other programs than ours."""

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from tests.support.dicom_phantom import GRID, HU


def nifti_image(voxels=HU, grid=GRID, kind=nib.Nifti1Image):
    return kind(voxels.T, np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]])


def write_nifti(path, voxels=HU, grid=GRID):
    path.parent.mkdir(parents=True, exist_ok=True)
    nifti_image(voxels, grid).to_filename(path)
    return path


def write_itk(path, voxels=HU, grid=GRID, compress=False):
    image = sitk.GetImageFromArray(np.ascontiguousarray(voxels))
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    sitk.WriteImage(image, str(path), compress)
    return path
