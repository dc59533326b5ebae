"""Generated files, against Python's own parsers. FUZZ=20 runs twenty times as many."""

import csv
import io
import json
import os
import random
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reading import read, saved

from signoff.errors import SignoffError
from signoff.inputs.dataset import Dataset
from signoff.inputs.formats import text_file
from signoff.inputs.formats.csv_exact import parse_exactly
from signoff.inputs.formats.csv_fast import parse_regular

ROUNDS = int(os.environ.get("FUZZ", "1"))
Row = tuple[float, bool, str]


def rows_of(dataset: Dataset) -> list[Row]:
    cases, groups = dataset.first.cases, dataset.first.cases.groups["g"]
    names = [groups.values[code] for code in groups.codes]
    return list(zip(cases.scores.tolist(), cases.positive.tolist(), names, strict=True))


@settings(max_examples=80 * ROUNDS, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False), st.booleans(), st.text('ab,;"\n\\é^', max_size=6)), min_size=1
    ),
    separator=st.sampled_from(",\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    block_size=st.sampled_from([1, 30, 2**22]),
)
def test_what_python_writes_is_read_back(
    tmp_path_factory: pytest.TempPathFactory,
    rows: list[Row],
    separator: str,
    quoting: int,
    line_end: str,
    block_size: int,
) -> None:
    text, header = io.StringIO(), ("score", "label", "g")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows([header, *rows])
    lines = "\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in rows)
    expected = [(score, label, group.strip() or "(missing)") for score, label, group in rows]
    with patch.object(text_file, "BLOCK_SIZE", block_size):
        for name, content in (("fuzz.csv", text.getvalue()), ("fuzz.jsonl", lines)):
            assert (
                rows_of(read(saved(tmp_path_factory.getbasetemp(), content, name), groups=["g"])) == expected
            )


def mutated(content: bytes, chance: random.Random, alphabet: bytes) -> bytes:
    changed = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(changed))
        changed[at : at + chance.randint(0, 2)] = chance.choices(alphabet, k=chance.randint(0, 2))
    return bytes(changed)


def test_the_fast_parser_agrees_with_the_exact_one_or_declines() -> None:
    chance, accepted = random.Random(0), 0
    for _ in range(2500 * ROUNDS):
        sample = chance.choice([b"1,a,b\n2,,\n3,c,d\n", b'1,"a,""b",c\n\n2,"d\ne",""\n"3",f,g\n'])
        block = mutated(sample, chance, b'""",,,\n\na1 \0#\\') + b"\n" * chance.randint(1, 2)
        if fast := parse_regular(block, block.count(b"\n"), ",", 3, {}):
            accepted += 1
            exact = parse_exactly(block, [], 0, ",", 3, "a.csv")
            tidy = pl.all().fill_null("").str.replace_all(" ", "")
            assert fast[0].select(tidy).rows() == exact[0].select(tidy).rows(), block
            assert fast[1].tolist() == exact[1].tolist(), block
    assert accepted > 200


def test_a_damaged_csv_is_refused_or_read_as_python_reads_it(tmp_path: Path) -> None:
    chance, accepted = random.Random(0), 0
    for _ in range(300 * ROUNDS):
        body = mutated(b'0.5,1,a\n0.25,0,"b,c"\n1e-3,1,\n7,0,d\n', chance, b'",\n\r01.e-\xff\0')
        with suppress(SignoffError), patch.object(text_file, "BLOCK_SIZE", chance.choice([1, 2**22])):
            found = rows_of(read(saved(tmp_path, b"score,label,g\n" + body), groups=["g"]))
            rows = filter(any, csv.reader(io.StringIO(body.decode(), newline=None), strict=True))
            expected = [
                (float(a.replace(",", ".")), float(b) == 1, c.strip() or "(missing)") for a, b, c in rows
            ]
            assert found == expected, body
            accepted += 1
    assert 20 * ROUNDS < accepted < 280 * ROUNDS


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx", "npy"])
def test_damage_never_crashes(tmp_path: Path, suffix: str) -> None:
    frame, path, chance = (
        pl.DataFrame({"0": [0.5, 0.25], "1": [1, 0]}),
        tmp_path / f"a.{suffix}",
        random.Random(0),
    )
    writers = {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}
    (writers | {"xlsx": frame.write_excel, "npy": lambda to: np.save(to, frame.to_numpy())})[suffix](path)
    content, refused = path.read_bytes(), 0
    assert read(path, score="0", label="1").first.cases.scores.tolist() == [0.5, 0.25]
    for at in range(50 * ROUNDS):
        damaged = saved(tmp_path, mutated(content, chance, bytes(range(256))), f"{at}.{suffix}")
        try:
            read(damaged, score="0", label="1")
        except SignoffError:
            refused += 1
    assert refused
