import gzip
from pathlib import Path

import pytest
from support.reading import pairs, read, refusal, saved

from signoff.inputs.formats import text_file

ROWS = [(0.9, True), (0.25, False)]


@pytest.fixture(params=[1, 2**22], ids=["small blocks", "one block"], autouse=True)
def block_size(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(text_file, "BLOCK_SIZE", request.param)


@pytest.mark.parametrize(
    "text",
    [
        "score,label\n0.9,1\n0.25,0",
        "score,label\r\n0.9,1\r\n0.25,0\r\n",
        "score,label\r0.9,1\r0.25,0\r",
        "score,label\r\r\n0.9,1\r\r\n0.25,0\r\r\n",
        "\ufeffScore;LABEL\n0,9;1\n0,25;0\n;\n",
        "sep=;\nscore;label\n0,9;1,0\n0,25;0,0\n",
        "score\tlabel\n0.9\t+1\n0.25\t-1\n",
        "score|label\n90%|1\n25 %|0\n",
        'Scores, "line 3\nExported,2026\n\nscore,label\n0.9,1\n\n \n0.25,0\n\n',
        ' score , label \n 0.9 , "1" \n0.25\u00a0, 0\n',
        '"","score","label"\n"1",0.9,TRUE\n"2",0.25,FALSE\n',
        '"score","label"\n"1",0.9,TRUE\n"2",0.25,FALSE\n',
        "# score,label\n9.000e-01,1.000000e+00\n2.500e-01,0.000000e+00\n",
        'score,label\n"0,9",True\n"0,25",false\n',
        'note,score,label\n"two\nlines, ""quoted""",0.9,1\n5" disk,0.25,0\n',
        'note,score,label\n5" disk,0.9,1\n3" disk,0.25,0\n',
        "note,note,score,label,\nx^,,0.9,1,\n,,0.25,0,\n",
    ],
)
def test_files_as_people_save_them(tmp_path: Path, text: str) -> None:
    dataset = read(saved(tmp_path, text))
    assert (pairs(dataset), dataset.first.records) == (ROWS, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("score,label\n0.9,1\n0,6,1\n", "line 3 has 3"),
        ("score,label\n0.9,1\n0.6\n", "line 3 has 1"),
        ("score,label\n0.9\n0.6,1,\n", "line 2 has 1"),
        ("score,label,note\n0.9,1,a\n0.6,1\n", "line 3 has 2"),
        ('score,label,note\n0.9,1,"a\n0.6,1,b\n', "line 2: a quote"),
        ('score,label,note\n0.9,1,"\n0.6,1,b\n0.5,0,"\n', "line 2: a quote"),
        ('score,label,note\n0.9,1,"\n\n0.5,0,"\n', "line 2: a quote"),
        ('Title\n\nscore,label,note\n0.9,1,"a\nb"\n\nhigh,1,c\n', "line 7 ('high')"),
        ("score,label\n0.9,1\nscore,label\n", "line 3 ('score')"),
        ("0.3,1\nscore,label\n0.9,1\n", "line 1: this looks like data"),
        ("score,label\n0.5,0\n1e400,1\n", "too large for a double to hold exactly: line 3"),
        ("score,label\n0.5,0\n9007199254740993,1\n", "line 3 ('9007199254740993')"),
        ('score,label\n"1,234",1\n987,0\n', "ambiguous"),
        ("score;label\n1.234;1\n987;0\n", "ambiguous"),
        ('score,label\n0.5,1\n"0,25",0\n', "mixes decimal marks"),
        ('score,label\n"0,25",0\n0.5,1\n', "mixes decimal marks"),
        ("score,score,label\n1,2,1\n", "2 columns are called 'score'"),
        ("scores,label\n1,1\n", "Did you mean 'scores'?"),
        ("score,label\n\x1b[2J,1\n", r"'\x1b[2J'"),
        ("score,label\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_refused_even_when_dropping(tmp_path: Path, text: str, words: str) -> None:
    assert words in refusal(saved(tmp_path, text), missing="drop")


def test_one_certain_decimal_comma_settles_the_column(tmp_path: Path) -> None:
    assert pairs(read(saved(tmp_path, "score;label\n1,234;1\n0,5;0\n"))) == [(1.234, True), (0.5, False)]


def test_floats_are_exact(tmp_path: Path) -> None:
    texts = ["1", "0.3", "0.30000000000000004", "5e-324", "9007199254740992", "1e300", "inf", "-Inf"]
    dataset = read(saved(tmp_path, "score,label\n" + "".join(f"{text},1\n" for text in texts)))
    assert dataset.first.cases.scores.tolist() == list(map(float, texts))


def test_what_is_passed_over_is_noted(tmp_path: Path) -> None:
    assert read(saved(tmp_path, 'Title\nscore,label,x\n0.9,1,"a\nb"\n\n,,\n')).notes == (
        "a.csv: 1 line above the header passed over, beginning 'Title'.",
        "a.csv: 1 line break inside quotes read as part of a value.",
        "a.csv: 2 empty lines passed over.",
    )


def test_a_row_with_only_an_unused_value_is_not_empty(tmp_path: Path) -> None:
    split = read(saved(tmp_path, "score,label,note\n0.9,1,\n,,x\n"), missing="drop").first
    assert (split.records, split.dropped) == (2, 1)


def test_a_first_row_that_looks_like_a_zlib_header(tmp_path: Path) -> None:
    assert pairs(read(saved(tmp_path, "id,score,label\nx^,0.9,1\nx^2,0.25,0\n"))) == ROWS


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-be"])
def test_encodings_are_declared(tmp_path: Path, encoding: str) -> None:
    path = saved(tmp_path, "score,label\r\n0.9,缺陷\r\n0.25,合格\r\n".encode(encoding))
    assert pairs(read(path, positive="缺陷", encoding=encoding)) == ROWS
    assert "`encoding`" in refusal(path, positive="缺陷")


def test_a_bad_byte_is_located(tmp_path: Path) -> None:
    assert "line 202:" in refusal(saved(tmp_path, b"score,label,x\n" + b"0.5,1,a\n" * 200 + b"0.5,1,\xe9\n"))


def test_a_line_end_that_straddles_two_reads(tmp_path: Path) -> None:
    for padding in range(2**14 - 24, 2**14 - 19):
        text = f"score,label,x\r\n0.9,1,{'a' * padding}\r\n0.25,0,b\r\n"
        dataset = read(saved(tmp_path, text))
        assert (pairs(dataset), dataset.notes) == (ROWS, ())


def test_gzip_must_be_whole(tmp_path: Path) -> None:
    packed = gzip.compress(b"score\tlabel\n0.9\t1\n0.25\t0\n")
    assert pairs(read(saved(tmp_path, packed, "a.tsv.gz"))) == ROWS
    assert "not a whole gzip file" in refusal(saved(tmp_path, packed[:-6], "a.tsv.gz"))
