"""Kinscan's entry point, and the only file that knows both the commands and the window."""

from typing import Any

from engine.compute.threads import use_one_blas_thread


def open_window(*paths: Any, **options: Any) -> int:
    from gui.launch import run

    return run(*paths, **options)


def main() -> None:
    use_one_blas_thread()
    # Imported here because the window's workers import this file again.
    from engine.cli.app import run

    run(open_window)


if __name__ == "__main__":
    main()
