import numpy as np

from engine.api.reading import read
from tests.support.chest_phantom import painted
from tests.support.lung_simulation import cut_out
from tests.support.reports import saved


def test_two_visits_get_their_follow_up(kinscan, report, real, tmp_path):
    earlier = cut_out(read(real("lung/follow-up/baseline.nii.gz")), np.s_[60:90, :, :])
    later = painted(earlier, (earlier.voxels < -600) & (earlier.voxels > -980), earlier.voxels - 30)
    paths = saved(tmp_path / "a.nii", earlier), saved(tmp_path / "b.nii", later)
    pdf, written = report(paths[0], "--against", paths[1])
    found = kinscan("follow-up", *paths, "--json").json
    pd15 = next(each for each in found["changes"] if each["figure"] == "pd15")
    assert pd15["change"] < -20
    assert written["follow_up"] == found["summary"]
    for words in (found["summary"], f"−{-pd15['change']:.0f} (±11) *", "Change, on the earlier"):
        assert words in pdf.text
