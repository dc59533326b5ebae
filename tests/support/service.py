"""Synthetic rows from service, and a sign-off to check them against."""

import datetime
import io

import polars as pl
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, TextStringObject
from support.projects import COSTS, RECALL, TWO_FILES, fixed, rows

TIMED = TWO_FILES + 'time = "day"\n'
GATED = COSTS + fixed(0.5) + RECALL


def month(number, gap=2.5, size=1500, year=2027, **options):
    days = pl.date(year, number, pl.int_range(size) % 28 + 1)
    return rows(100 * year + number, size, gap, **{"digits": 9} | options).with_columns(day=days)


def months(*gaps, **options):
    return pl.concat(month(number, gap, **options) for number, gap in enumerate(gaps, 1))


def unlabelled(frame, where=True):
    return frame.with_columns(label=pl.when(where).then(None).otherwise("label"))


def signed_off(project, text=GATED, seed=1, gap=2.5, pdf=False, **model):
    """Archives a sign-off, and leaves its configuration with a time column for the check."""
    project.data(validation=rows(seed, digits=9), test=rows(seed + 1, gap=gap, digits=9))
    ran = project.report(TWO_FILES + text, pdf=pdf, **model)
    assert project.run("archive", "out").status == 0, ran.err
    project.configure(TIMED + text, **model)
    return ran


def checked(project, frame, *options, pdf=False, out="checked"):
    project.data(service=frame)
    return project.run(
        "check", "service.csv", "--out", out, *options, *([] if pdf else ["--no-pdf"]), folder=out
    )


def statuses(ran):
    return [period["status"] for period in ran.result["periods"]]


def sign(path, reason, roles=("Approver",)):
    """Fills signature fields in an update that is appended, as signing does. They have no cryptography."""
    writer = PdfWriter(io.BytesIO(path.read_bytes()), incremental=True)
    stated = {"/Reason": reason, "/M": f"D:{datetime.date(2027, 1, 5):%Y%m%d}120000Z", "/ByteRange": ""}
    for field in writer.root_object["/AcroForm"]["/Fields"]:
        if field["/T"] in roles:
            value = DictionaryObject(
                {NameObject(key): TextStringObject(text) for key, text in stated.items()}
            )
            field.get_object()[NameObject("/V")] = value
    writer.write(path)
