import gzip
from pathlib import Path

import pytest
from support.reading import pairs, read, refusal, saved

from signoff.inputs.formats import csv_exact, json_document, text_file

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
        "score label\n0.9 1\n0.25 0\n",
        "  score   label \n   0.90\t 1\n   0.25      0  \n",
        "score label\n0,9 1\n0,25 0\n",
        "# score label\n9.0e-01 1.0e+00\n2.5e-01 0.0e+00\n",
        '"score" "label" "my note"\n"1" 0.9 1 "a  b"\n"2" 0.25 0 " c"\n',
        "# score, label\n# seed 3, 4\nscore,label\n0.9,1\n# fold 2\n# half, of it\n0.25,0\n#done\n",
        "id,score,label\n#1,0.9,1\n# 2,0.25,0\n",
        "score,label,score,label\n0.9,1,0.90,1\n0.25,0,.25,0\n",
        "score,label\n90%,1\n0.25,0\n",
        "name,score,label\nMax,0.9,1\nMax,0.25,0\n",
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
        ("score,label,label\n0.5,1,1\n0.4,0,1\n", "they differ: line 3"),
        ("score,label\n97%,1\n77,0\n", "no % sign, such as: line 3 ('77"),
        ("score,label\n77,0\n5,0\n97%,1\n", "no % sign, such as: line 2 ('77"),
        ("score label note\n0.9  a\n0.2 0 b\n", "line 2 has 2"),
        ("id,score,label\n1,0.5,1\n#2,0.4\n", "line 3 has 2"),
        ("id,score,label\n1,0.9,1\n2,0.2,0\nTotal,1.1,1\n", "line 4: this looks like a summary"),
        ("id,score,label\n1,0.9,1\n2,0.2,0\n\nMax:,0.9,1\n\n", "line 5: this looks like a summary"),
        ("score,label,x\n0.9,1,\n0.2,0,\n0.55,,Average\n", "line 4: this looks like a summary"),
        ("id,score,label\n1,0.9,1\nTotal,0.9,1\n2,0.2,0\nTotal,0.2,0\n", "line 5: this looks like a summary"),
        ("0.9,1\n0.25,0\n", "line 1: this looks like data, not a header"),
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


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_encodings_are_declared(tmp_path: Path, encoding: str) -> None:
    path = saved(tmp_path, "score,label\r\n0.9,缺陷\r\n0.25,合格\r\n".encode(encoding))
    assert pairs(read(path, positive="缺陷", encoding=encoding)) == ROWS
    assert "`encoding`" in refusal(path, positive="缺陷")


@pytest.mark.parametrize("stated", ["utf-8", "cp1252", "utf-16", "gb18030"])
@pytest.mark.parametrize("written", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_overrules_the_encoding(tmp_path: Path, stated: str, written: str) -> None:
    path = saved(tmp_path, "\ufeffg,score,label\r\nKöln,0.9,1\r\nKöln,0.25,0\r\n".encode(written))
    dataset = read(path, encoding=stated, groups=["g"])
    assert (pairs(dataset), dataset.group_values) == (ROWS, {"g": {"Köln"}})


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl"])
@pytest.mark.parametrize("above", [0, 1200])
def test_a_huge_line_is_refused(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, name: str, above: int
) -> None:
    monkeypatch.setattr(text_file, "LONGEST_LINE", 1000)
    monkeypatch.setattr(json_document, "LARGEST", 1000)
    monkeypatch.setattr(text_file, "BLOCK_SIZE", min(text_file.BLOCK_SIZE * 500, 2000))
    row = '{"score": 1, "label": 1}\n' if name == "a.jsonl" else "score,label\n"
    content = (row * bool(above) + (row if name == "a.jsonl" else "1,1\n") * above + "x" * 5000).encode()
    message = refusal(saved(tmp_path, gzip.compress(content) if name.endswith("gz") else content, name))
    assert f"line {above + 1 + bool(above)}: longer than 1,000 characters" in message


def test_a_record_has_a_limit_of_lines(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(csv_exact, "MOST_LINES", 5)
    text = 'score,label,x\n0.5,1, "' + "a\n" * 6 + '"\n'
    assert "line 2: a quote" in refusal(saved(tmp_path, text))


def test_a_bad_byte_is_located(tmp_path: Path) -> None:
    assert "line 202:" in refusal(saved(tmp_path, b"score,label,x\n" + b"0.5,1,a\n" * 200 + b"0.5,1,\xe9\n"))


def test_a_line_end_that_straddles_two_reads(tmp_path: Path) -> None:
    for padding in range(2**13 - 24, 2**13 - 19):
        text = f"score,label,x\r\n0.9,1,{'a' * padding}\r\n0.25,0,b\r\n"
        dataset = read(saved(tmp_path, text))
        assert (pairs(dataset), dataset.notes) == (ROWS, ())


def test_gzip_must_be_whole(tmp_path: Path) -> None:
    packed = gzip.compress(b"score\tlabel\n0.9\t1\n0.25\t0\n")
    assert pairs(read(saved(tmp_path, packed, "a.tsv.gz"))) == ROWS
    assert "not a whole gzip file" in refusal(saved(tmp_path, packed[:-6], "a.tsv.gz"))


@pytest.mark.parametrize(
    "text",
    [
        "0.9,1\n0.25,0\n",
        "# a model, v2\n0.9 1\n0.25 0\n",
        "0,9;1\n0,25;0\n",
        "0,9 1\n0,25 0\n",
        "0.9\t1\n0.25\t0",
    ],
)
def test_columns_go_by_number_without_a_header(tmp_path: Path, text: str) -> None:
    assert pairs(read(saved(tmp_path, text), header=False, score="0", label="1")) == ROWS


@pytest.mark.parametrize(
    ("text", "score", "label"),
    [
        ("1,0\n0.5,1\n", "0", "1"),
        ("0,1\n1,1\n0,0\n", "0", "1"),
        ("0.9,1\n0,1\n0.5,0\n", "0", "1"),
        ("a7,0.9,1\nb2,0.5,0\n", "0.9", "1"),
        ("1,yes\n0.5,no\n0.4,yes\n", "1", "yes"),
    ],
)
def test_a_case_is_never_taken_for_the_header(tmp_path: Path, text: str, score: str, label: str) -> None:
    assert "header = false" in refusal(saved(tmp_path, text), score=score, label=label)


def test_a_header_may_be_numbers(tmp_path: Path) -> None:
    for text in ("0,1\n0.9,1\n0.25,0\n", ",0,1\n0,0.9,1\n1,0.25,0\n"):
        assert pairs(read(saved(tmp_path, text), score="0", label="1")) == ROWS
    assert pairs(read(saved(tmp_path, "0.5,7\n0.9,1\n0.25,0\n"), score="0.5", label="7", header=True)) == ROWS


def test_somebody_called_max_may_come_last(tmp_path: Path) -> None:
    dataset = read(saved(tmp_path, "name,score,label\nA,0.9,1\nB,0.1,0\n\nMax,0.5,1\n# end\n"))
    assert pairs(dataset)[-1] == (0.5, True)
    assert dataset.notes == ("a.csv: 1 comment line passed over.", "a.csv: 1 empty line passed over.")


def test_a_category_may_be_called_average(tmp_path: Path) -> None:
    assert (
        read(saved(tmp_path, "credit,score,label\n" + "good,0.9,1\naverage,0.2,0\n" * 2)).first.records == 4
    )


def test_a_missing_score_is_no_comment(tmp_path: Path) -> None:
    path = saved(tmp_path, "score,label\n0.9,yes\n#N/A,yes\n0.2,no\n")
    assert read(path, positive="yes", missing="drop").first.dropped == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A long preamble\n" * 100 + "score,label\n0.5,1\n", "header must be within the first 100 lines"),
        ('{"score": 1}\n' * 1000 + '{"score": 1, "label": 1}\n', "must first appear within 1,000 lines"),
    ],
    ids=["header", "key"],
)
def test_a_column_beyond_the_search_names_the_limit(tmp_path: Path, text: str, words: str) -> None:
    assert words in refusal(saved(tmp_path, text))
