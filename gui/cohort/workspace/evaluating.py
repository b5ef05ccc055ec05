"""The open cohort's evaluation, and the question that it answers."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.cohort.prediction.evaluation_data import Goal
from engine.cohort.prediction.evaluation_design import Question
from gui.cohort.dialogs.forms import Form, PathField, Ticks
from gui.cohort.state import OpenCohort
from gui.cohort.workspace.evaluation_tasks import Evaluated, evaluate_cohort, save_evaluation
from gui.state.jobs import Answer
from gui.widgets.controls import Choice
from gui.widgets.dialogs import ask_folder

# Up to this size an evaluation takes seconds, and starts without being asked for.
UNASKED_UP_TO_SCANS = 400
# A column with more values than this is no list of classes to choose a positive one from.
MOST_CLASSES = 12


class Evaluating(Answer[Evaluated]):
    def __init__(self, cohort: OpenCohort) -> None:
        super().__init__(cohort.session.jobs, "batch")
        self._cohort = cohort
        self._folder: Path | None = None
        self._design = Question(Goal(""))
        self._wanted = False
        cohort.changed.connect(self._follow)
        cohort.session.changed.connect(self._follow)
        self._follow()

    @property
    def question(self) -> Question | None:
        return replace(self._design, goal=self._cohort.goal) if self._cohort.goal else None

    def start(self) -> None:
        """From now on the results follow every change, however large the cohort."""
        self._wanted = True
        if self.state in ("failed", "cancelled"):
            self.clear()
        self._cohort.session.show("cohort")

    def save(self) -> None:
        window, folder, question = self._cohort.window, self._cohort.folder, self.question

        def write(out: Path) -> None:
            assert folder is not None
            assert question is not None
            task = partial(save_evaluation, folder, question, out, window.input_paths())
            told = partial(window.tell, f"Saved the tables, figures and methods in {out}")
            window.session.jobs.submit("Saving", task, lane="batch", done=lambda _: told())

        ask_folder(window, "A folder for the tables, figures and methods", write)

    def ask_design(self) -> None:
        cohort, question = self._cohort, self.question
        if not (cohort.snapshot and question):
            return
        goal, entries = question.goal, cohort.snapshot.entries.values()
        labels = sorted({entry.labels.get(goal.column, "") for entry in entries} - {""})
        labels = labels if len(labels) <= MOST_CLASSES else []
        readings = [Goal(goal.column), Goal(goal.column, as_classes=True)][: 1 + bool(labels)]
        readings += [Goal(goal.column, label) for label in labels]
        names = ["Automatically", "As classes", *(f"{label} against the rest" for label in labels)]
        reading = Choice("Which class is positive", str, names[: len(readings)])
        reading.reflect(readings.index(goal) if goal in readings else 0)
        others = [name for name in cohort.snapshot.columns if name != goal.column]
        groups = [None, *others, *dict.fromkeys(t for e in entries for t in e.facts.traits)]
        group = Choice("Test on each site or scanner in turn", str, [g or "No" for g in groups])
        group.reflect(groups.index(question.group) if question.group in groups else 0)
        figures = dict.fromkeys(name for entry in entries for name in entry.facts.figures)
        tip = "Ask whether the scan adds to these"
        covariates = Ticks(tip, [*others, *figures], question.covariates)
        test = PathField("Another cohort, tested with everything frozen", ask_folder, "None")
        test.set_path(question.test)

        def apply() -> None:
            self._design = Question(
                goal, test.path, groups[group.currentIndex()], covariates.ticked
            )
            cohort.aim_at(readings[reading.currentIndex()])
            self.start()

        fields = [
            ("Read the labels", reading),
            ("Leave one group out", group),
            ("Covariates", covariates),
            ("External test", test),
        ]
        advice = "A held-out subject never helps to train or to tune the classifier that tests it."
        Form(cohort.window, f"Evaluate {goal.column}", advice, fields, ("Evaluate", apply)).open()

    def _follow(self) -> None:
        cohort = self._cohort
        if cohort.folder != self._folder:
            self._folder, self._design, self._wanted = cohort.folder, Question(Goal("")), False
        snapshot, question = cohort.snapshot, self.question
        # An evaluation under way would keep the change waiting, and be out of date after it.
        if not (snapshot and question) or (cohort.is_changing and self.state == "busy"):
            return self.clear()
        key = snapshot.folder, snapshot.revision, question
        wanted = self._wanted or len(snapshot.entries) <= UNASKED_UP_TO_SCANS
        if wanted and cohort.session.workspace == "cohort" and not cohort.is_changing:
            self.ask(key, "Evaluating", partial(evaluate_cohort, snapshot.folder, question))
        elif key != self.key:
            self.clear()
        return None
