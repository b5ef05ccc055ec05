"""`measure`, `compare` and `follow_up` give one answer in Python and on the command line."""

import pickle
import subprocess
import sys

import pytest

from engine.api.comparing import compare, locate_pair
from engine.api.examining import examine, locate
from engine.api.following import follow_up
from engine.api.measuring import measure, measures_of
from engine.api.reading import info, read
from tests.support.reports import one_slice, saved


@pytest.fixture(scope="module")
def slices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    return [str(saved(folder / f"{index}.nii", one_slice(index))) for index in range(2)]


def test_each_call_returns_its_commands_json(kinscan, slices):
    a, b = slices
    assert info(a).to_json() == kinscan("info", a, "--json").json
    assert measure(a).to_json() == kinscan("measure", a, "--json").json
    assert compare(a, b).to_json() == kinscan("compare", a, b, "--json").json
    assert follow_up(a, b).to_json() == kinscan("follow-up", a, b, "--json").json


def test_a_file_a_volume_and_an_examined_scan_measure_alike(slices):
    found = measure(slices[1])
    assert found.ra950 == found.regions["both"]["ra950"] > 0
    assert measure(read(slices[1])).rows() == found.rows()
    assert measures_of(examine(locate(slices[1]))).rows() == found.rows()


def test_people_read_regions_counted_from_one(kinscan, slices):
    found = compare(*slices)
    worst = max(found.to_json()["matches"], key=lambda match: match["cost"])
    first = found.table().iloc[0]
    assert first["cost"] == pytest.approx(worst["cost"])
    assert (
        found.matching.costs[int(first["region_a"]) - 1, int(first["region_b"]) - 1] == first.cost
    )
    printed = kinscan("compare", *slices).out.partition("Region of B")[2].splitlines()[2]
    assert printed.split()[:2] == [f"{first[name]:.0f}" for name in ("region_a", "region_b")]


def test_results_load_without_scipy_or_numba(slices):
    results = [info(slices[0]), measure(slices[0]), compare(*slices), follow_up(*slices)]
    script = (
        "import pickle, sys\n"
        "for result in pickle.load(sys.stdin.buffer): result.to_json(), result.rows()\n"
        "assert not {'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(results), check=True)


def test_a_pairs_series_are_named_by_number_as_a_single_scans_are(real):
    study = real("lung/petctdx-a0001")
    assert [scan.series.number for scan in locate_pair(study, study, ["3", "2"])] == [3, 2]
