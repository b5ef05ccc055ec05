"""Kinscan's entry point, and the only file that knows both the commands and the window."""

from typing import Any


def open_window(*paths: Any, **options: Any) -> int:
    from gui.launch import run

    return run(*paths, **options)


def main() -> None:
    # Imported here because every worker process imports this file again.
    from engine.cli.app import run

    run(open_window)


if __name__ == "__main__":
    main()
