"""What is remembered between runs."""

import os
from dataclasses import fields
from pathlib import Path

from platformdirs import user_config_path
from PySide6.QtCore import QObject, QSettings, Signal

from gui.state.display import Look

MOST_RECENT = 8


def preferences_path() -> Path:
    """Return the file of the window's preferences. KINSCAN_CONFIG names another folder."""
    return Path(os.environ.get("KINSCAN_CONFIG") or user_config_path("kinscan")) / "window.ini"


class Preferences(QObject):
    recent_changed = Signal()

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.store = QSettings(str(path), QSettings.Format.IniFormat)

    @property
    def look(self) -> Look:
        usual, chosen = Look(), {}
        for name in (field.name for field in fields(Look)):
            kind = type(getattr(usual, name))
            if self.store.contains(key := f"look/{name}"):
                chosen[name] = kind(self.store.value(key, type=list if kind is tuple else kind))
        return Look(**chosen)

    def remember_look(self, look: Look) -> None:
        for name, value in vars(look).items():
            self.store.setValue(f"look/{name}", list(value) if isinstance(value, tuple) else value)

    @property
    def recent(self) -> list[Path]:
        names = self.store.value("recent", [], list)
        assert isinstance(names, list)
        return [Path(name) for name in names if name]

    def remember_opened(self, path: Path) -> None:
        self.set_recent([path, *(other for other in self.recent if other != path)][:MOST_RECENT])

    def set_recent(self, paths: list[Path]) -> None:
        self.store.setValue("recent", [str(path) for path in paths])
        self.recent_changed.emit()
