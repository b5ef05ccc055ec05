"""Tables cut no figure, and write a column's numbers alike."""

import pytest
from PySide6.QtGui import QFontMetrics

from gui.widgets.table import Column, TableView, column_widths, style_for
from gui.widgets.text import elision_for
from tests.gui.driver import shown_text


@pytest.mark.parametrize(
    ("room_px", "expected"),
    [
        (530, [310, 110, 110]),
        (400, [200, 100, 100]),
        (260, [80, 80, 100]),
        (150, [260, 100, 100]),
    ],
)
def test_the_longest_text_gives_way_first_and_a_figure_never(room_px, expected):
    assert column_widths([300, 100, 100], [True, True, False], room_px) == expected


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([0.0038164, 0.21], ["0.0038", "0.2100"]),
        ([24, 81.94], ["24.00", "81.94"]),
        ([0, 1], ["0", "1"]),
        ([123456.7, 2.5], ["123457", "2"]),
    ],
)
def test_numbers_of_unknown_size_get_the_same_few_digits(numbers, expected):
    assert [format(number, style_for(numbers)) for number in numbers] == expected


def test_a_fitted_table_wraps_a_long_name_and_leaves_out_a_blank_column(themed, qtbot):
    table = TableView("", "", fitted=True)
    qtbot.addWidget(table)
    columns = [Column("Region"), Column("Note"), Column("PD15", ".0f")]
    table.show_rows(columns, [("Lung in both of the scans", None, -953.2), ("Left", "", -7)])
    table.resize(170, 100)
    table.show()
    assert shown_text(table)[::2] == [["Region", "PD15"], ["Left", "−7"]]
    assert table.rowHeight(0) > table.rowHeight(1)
    assert table.horizontalScrollBar().maximum() == table.verticalScrollBar().maximum() == 0


def test_a_scrolling_table_takes_fewer_columns_and_rows(themed, qtbot):
    table = TableView("", "")
    qtbot.addWidget(table)
    table.resize(200, 100)
    table.show()
    for _ in range(2):
        table.show_rows([Column("Scan"), Column("State")], [("a", "b")] * 20)
        table.show_rows([Column("Scan")], [("a",)])
    assert shown_text(table) == [["Scan"], ["a"]]


@pytest.mark.parametrize("pattern", ["LIDC-IDRI-chest-{}", "sub-{}_ses-first_run-middle"])
def test_shortened_names_are_still_told_apart(themed, pattern):
    names, metrics = [pattern.format(n) for n in ("013", "014", "120")], QFontMetrics(themed.font())
    shown = {metrics.elidedText(name, elision_for(names), 80) for name in names}
    assert len(shown - set(names)) == 3
