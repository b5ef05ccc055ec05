import pytest

from engine.brain import derived


@pytest.fixture
def in_new_process(tmp_path, monkeypatch):
    """Call a kept function as a new process would. It returns how often it has been run."""
    monkeypatch.setenv("KINSCAN_CACHE", str(tmp_path))
    monkeypatch.setattr(derived, "SOURCES", [(tmp_path, "template")])
    monkeypatch.setattr(derived, "_mark", derived._mark.__wrapped__)
    (tmp_path / "template").write_text("first")
    runs = []

    def count(flag):
        runs.append(flag)
        return len(runs)

    return lambda flag=True: derived.derived(count)(flag)


def test_a_value_is_made_once_for_each_argument(in_new_process):
    assert [in_new_process(flag) for flag in (True, False, True, False)] == [1, 2, 1, 2]


def test_a_value_is_made_again_from_another_template(in_new_process, tmp_path):
    in_new_process()
    (tmp_path / "template").write_text("second")
    assert (in_new_process(), in_new_process()) == (2, 2)
