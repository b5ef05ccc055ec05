import os
import shutil
import subprocess
import sys

import pytest
from PySide6.QtGui import QImage

from gui import display_check
from tests.support.real_data import ROOT

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="X11 and its libraries are Linux's")
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def run(command, tmp_path, **variables):
    (tmp_path / "temp").mkdir()
    env = {name: value for name, value in os.environ.items() if name not in DISPLAY_VARIABLES}
    env |= {
        "TMPDIR": str(tmp_path / "temp"),
        "KINSCAN_CONFIG": str(tmp_path / "config"),
        **variables,
    }
    return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=180)


@on_linux
def test_without_a_display_the_message_offers_a_screenshot(kinscan, monkeypatch):
    for name in DISPLAY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    refused = kinscan("view")
    assert refused.status == 2
    assert "--screenshot" in refused.err


@on_linux
def test_a_missing_library_is_named_by_its_package(kinscan, monkeypatch):
    monkeypatch.setitem(display_check.ALWAYS_NEEDED, "libabsent.so.0", "libabsent0")
    refused = kinscan("view")
    assert refused.status == 2
    assert "apt-get install libabsent0" in " ".join(refused.err.split())


@pytest.mark.parametrize(("name", "status", "scale"), [("phantom", 0, 2), ("damaged", 2, 1)])
def test_a_screenshot_needs_no_display_and_leaves_nothing(small, tmp_path, name, status, scale):
    picture = tmp_path / "window.png"
    command = [sys.executable, "main.py", "view", getattr(small, name), "--screenshot", picture]
    ended = run(command, tmp_path, QT_SCALE_FACTOR=str(scale))
    assert ended.returncode == status, ended.stderr
    assert "Traceback" not in ended.stderr
    assert QImage(str(picture)).size().toTuple() == (1366 * scale, 768 * scale)
    assert not list((tmp_path / "temp").iterdir())
    assert not (tmp_path / "config").exists()


@pytest.mark.skipif(
    not (shutil.which("xvfb-run") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
def test_the_real_window_answers_to_an_x_server(small, tmp_path):
    """The keys switch the crosshair off and quit. The saved preferences show that they arrived."""
    script = (
        '"$0" main.py view "$1" & '
        "window=$(xdotool search --sync --onlyvisible --name '^Kinscan$') && "
        'xdotool windowfocus --sync "$window" mousemove 400 300 sleep 1 click 4 click 1 '
        "key x key ctrl+q; wait $!"
    )
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"]
    ended = run([*screen, "sh", "-c", script, sys.executable, small.phantom], tmp_path)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "crosshair=false" in (tmp_path / "config" / "window.ini").read_text()
    assert not list((tmp_path / "temp").glob("kinscan-*"))
