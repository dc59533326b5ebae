"""Merged cells, footers and stray cells."""

from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from support.reading import pairs, read, refusal, tallied

from signoff.inputs.formats import sheet_xml

TABLE = [["site", "score", "label"], ["north", 0.9, 1], [None, 0.8, 0], ["south", 0.2, 1], [None, 0.1, 0]]


def workbook(path: Path, rows: list, *, corner: int = 0, merged: tuple = (), stray: str = "") -> Path:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("data")
        for first, last in merged:
            sheet.merge_range(corner + first, corner, corner + last, corner, "")
        for at, row in enumerate(rows):
            sheet.write_row(corner + at, corner, row)
        if stray:
            sheet.write(stray, "x")
    return path


def sites(path: Path) -> list[str]:
    return [key[2] for key in tallied(read(path, groups=["site"]).first)]


@pytest.mark.parametrize("corner", [0, 3])
def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path: Path, corner: int) -> None:
    path = workbook(tmp_path / "a.xlsx", TABLE, corner=corner, merged=((1, 2), (3, 4)))
    assert sites(path) == ["north", "north", "south", "south"]
    path = workbook(tmp_path / "b.xlsx", TABLE, corner=corner, merged=((1, 2),))
    assert sites(path) == ["north", "north", "south", "(missing)"]


def test_pandas_merges_its_index(tmp_path: Path) -> None:
    frame = pd.DataFrame(TABLE[1:], columns=TABLE[0]).ffill()
    frame.set_index(["site", "score"]).to_excel(tmp_path / "a.xlsx", engine="xlsxwriter")
    assert sites(tmp_path / "a.xlsx") == frame["site"].tolist()


def test_a_gap_is_refused_where_merged_cells_cannot_be_seen(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(sheet_xml, "sheet_parts", lambda path: None)  # as for .xls and .ods
    assert "row 3: 'site' is empty, or merged" in refusal(
        workbook(tmp_path / "a.xlsx", TABLE), groups=["site"]
    )


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD2000", "Z1048576"])
def test_a_stray_cell_is_named(tmp_path: Path, cell: str) -> None:
    assert f"nearly empty, but reaches {cell}." in refusal(workbook(tmp_path / "a.xlsx", TABLE, stray=cell))


def test_a_footer_is_refused(tmp_path: Path) -> None:
    path = workbook(tmp_path / "a.xlsx", [*TABLE, [], ["Max", 0.9, 1]])
    assert "row 7: this looks like a summary" in refusal(path)


def test_a_sheet_with_no_header(tmp_path: Path) -> None:
    path = workbook(tmp_path / "a.xlsx", [[0.9, 1], [0.25, 0]], corner=1)
    assert "header = false" in refusal(path, score="0", label="1")
    assert pairs(read(path, score="0", label="1", header=False)) == [(0.9, True), (0.25, False)]
