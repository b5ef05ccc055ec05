"""Reading against SimpleITK and nibabel, and how it grows.

KINSCAN_BENCH_HUGE=1 scales up to 1024 x 1024 x 900 voxels and 50,000 files, in 2 GB of scratch.
"""

import io
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from pydicom import uid

from engine.scans.read import list_series, preview, read_scan
from engine.scans.volume import Grid
from engine.scans.write import write_volume
from tests.benchmarks.harness import SCALE, Row, in_turns, timed
from tests.support.dicom_phantom import HU, encoded, save, slices
from tests.support.real_data import real_path

# Ten times the job may take this much more than ten times as long.
LINEAR_SLACK = 1.5
READ_ALL = """
import sys, time
from engine.scans.dicom import grouping as dicom_series
from engine.scans import read
start = time.perf_counter()
for series in read.list_series(sys.argv[1]):
    read.read_series(series)
print(time.perf_counter() - start)
"""


def itk_read(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def against_itk(what, folder):
    ours, peer = timed(lambda: read_scan(folder)), timed(lambda: itk_read(folder))
    return Row(what, ours, peer=peer, peer_name="SimpleITK", speedup=2)


def peer_rows(scratch):
    folder = list_series(real_path("lung/lidc-0002"))[0].path
    yield against_itk("lidc-0002, read DICOM", folder)
    yield Row("lidc-0002, DICOM to middle slice", timed(lambda: preview(list_series(folder)[0])))
    volume = read_scan(folder)
    images = slices(volume.voxels[100:150], Grid((50, 512, 512), volume.grid.affine))
    packed = save(encoded(images, uid.JPEGLosslessSV1), scratch / "jpeg")
    yield against_itk("lidc-0002, read 50 JPEG Lossless slices", packed)
    write_volume(path := scratch / "ct.nii.gz", volume.voxels, volume)
    peer = min(
        timed(lambda: sitk.ReadImage(path)), timed(lambda: np.asarray(nib.load(path).dataobj))
    )
    ours = timed(lambda: read_scan(path))
    yield Row(
        "lidc-0002, read .nii.gz", ours, peer=peer, peer_name="SimpleITK or nibabel", speedup=2
    )


def write_copies(folder, plane, series_count, depth):
    """Many slices, made by patching the bytes of one: pydicom would take minutes."""
    (image,) = slices(plane[np.newaxis], SeriesInstanceUID="2.25.777777")
    image.ImagePositionPatient = ["0", "0", "888888"]
    image.save_as(template := io.BytesIO(), enforce_file_format=True)
    head, pixels = template.getvalue()[: -plane.nbytes], template.getvalue()[-plane.nbytes :]
    folder.mkdir()
    for series, index in np.ndindex(series_count, depth):
        own = head.replace(b"777777", b"1%05d" % series).replace(b"888888", b"%06d" % index)
        (folder / f"{series}-{index}.dcm").write_bytes(own + pixels)
    return folder


def growth_rows(what, small, large, at_most_gb):
    commands = {path: [sys.executable, "-c", READ_ALL, path] for path in (small, large)}
    runs = in_turns(lambda _: commands, rounds=3)
    first, second = runs[small], runs[large]
    yield Row(
        what,
        float(second.out),
        peer=SCALE * float(first.out),
        peer_name=f"{SCALE} times 1/{SCALE} of it",
        speedup=1 / LINEAR_SLACK,
    )
    yield Row(f"{what}, memory", second.peak_gb, "GB", at_most=at_most_gb)


def rows():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yield from peer_rows(scratch)
        plane = np.resize(HU, (1024, 1024))
        cts = [write_copies(scratch / f"ct{n}", plane, 1, 90 * n) for n in (1, SCALE)]
        voxels_gb = plane.nbytes * 90 * SCALE / 1e9
        yield from growth_rows(f"Read a 1024×1024×{90 * SCALE} CT", *cts, voxels_gb + 0.2)
        heaps = [write_copies(scratch / f"heap{n}", HU[0], 20 * n, 250) for n in (1, SCALE)]
        yield from growth_rows(f"Read a folder of {5000 * SCALE:,} DICOM files", *heaps, 0.3)
