"""The PDF as a record: PDF/A, attachments, signatures, the same bytes, and users' text."""

import datetime
import io
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from PIL import Image
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign import signers, validation
from pyhanko.stamp import NoOpStampStyle
from pyhanko_certvalidator import ValidationContext
from pypdf import PdfReader
from support.projects import EIGHT, ONE_FILE, TWO_FILES, gate, needs, pdf_pages, process, rows, snapshot

import signoff
from signoff.report.record import thresholds

ROLES = ["Model owner", "Independent validator", "Plant quality lead"]


def assert_pdfa(*paths):
    ran = subprocess.run(
        [needs("verapdf"), "--flavour", "3a", "--format", "text", "-v", *paths],
        env=os.environ | {"JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},  # quick to warm up
        capture_output=True,
        text=True,
    )
    assert [line.split()[0] for line in ran.stdout.splitlines()] == ["PASS"] * len(paths), ran.stdout


def test_every_page_has_its_number_the_digest_and_the_synthetic_mark(fabric):
    pages, digest = pdf_pages(fabric / "report.pdf"), signoff.load(fabric).digest
    for number, page in enumerate(pages, 1):
        assert all(text in page for text in (f"Page {number} of {len(pages)}", digest[:16], "Synthetic data"))
    assert all(text in pages[0] for text in ("Passed", "judged on separate test rows", "Miss rate", *ROLES))
    assert next(n for n, page in enumerate(pages) if "This is an excerpt" in page) <= 12


def test_the_contents_give_each_sections_page(fabric):
    pages = pdf_pages(fabric / "report.pdf")
    for number, title in (("3", "Results and bounds"), ("7", "Against the baseline"), ("B", "Methods")):
        page = int(re.search(rf"{title}[ .]+(\d+)", pages[1])[1])
        assert f"{number} {title}" in pages[page - 1]


def test_bookmarks_tags_and_text_alternatives(fabric):
    reader = PdfReader(fabric / "report.pdf")
    titles = [item.title for item in reader.outline if not isinstance(item, list)]
    assert titles[:3] == ["Decision summary", "1 Scope and data", "2 Choice of policy"]

    def alternatives(node):
        node = node.get_object()
        if isinstance(node, list):
            return [text for child in node for text in alternatives(child)]
        if not isinstance(node, dict):
            return []
        return ([node.get("/Alt")] if node.get("/S") == "/Figure" else []) + alternatives(
            node.get("/K", []) or reader.trailer["/Size"]
        )

    found = alternatives(reader.root_object["/StructTreeRoot"])
    assert len(found) >= 7 and all(found)


def test_attachments_hold_the_record_and_no_ids_or_paths(fabric):
    attached = {name: parts[0] for name, parts in PdfReader(fabric / "report.pdf").attachments.items()}
    assert set(attached) == {
        "result.json",
        "policy.json",
        "signoff.toml",
        "thresholds.csv",
        "thresholds-validation.csv",
    }
    assert all(attached[name] == (fabric / name).read_bytes() for name in ("result.json", "policy.json"))
    counts = pl.read_csv(attached["thresholds.csv"])
    assert counts.equals(pl.read_csv(fabric / "thresholds.csv").select("threshold", "tp", "fp", "fn", "tn"))
    everything = b"".join(attached.values()).decode() + "".join(pdf_pages(fabric / "report.pdf"))
    assert not re.search(r"[TV]0\d{4}", everything)


def test_the_attached_configuration_gives_the_same_result(fabric, tmp_path):
    for split in ("validation.csv", "test.csv"):
        shutil.copy(fabric.parents[2] / split, tmp_path)
    (tmp_path / "signoff.toml").write_bytes(PdfReader(fabric / "report.pdf").attachments["signoff.toml"][0])
    assert process("verify", fabric, "--recompute", tmp_path / "signoff.toml").returncode == 0


def test_the_largest_attached_table_stays_under_5_mb(tmp_path):
    size = thresholds.ATTACHED_UP_TO - 1
    frame = rows(1, size, digits=17).with_columns(n=pl.int_range(size).hash() % 10**9 + 1)
    config = {"data": {"count": "n"}}
    path = signoff.evaluate({"validation": frame[:30_000], "test": frame}, config).write(tmp_path)[
        "report.pdf"
    ]
    assert path.stat().st_size < 5_000_000
    assert PdfReader(path).attachments["thresholds.csv"][0].count(b"\n") == size + 2


def test_past_the_limit_the_pdf_names_the_table_and_its_hash(project, monkeypatch):
    monkeypatch.setattr(thresholds, "ATTACHED_UP_TO", 7)
    path = project.data(scores=EIGHT).report(ONE_FILE, pdf=True).folder / "report.pdf"
    outputs = json.loads((path.parent / "manifest.json").read_text())["outputs"]
    assert "thresholds.csv" not in PdfReader(path).attachments
    assert next(f["sha256"] for f in outputs if f["name"] == "thresholds.csv") in "".join(
        pdf_pages(path)
    ).replace(" ", "")
    ran = project.run("verify", path)
    assert (ran.status, "for want of the threshold table" in ran.out) == (0, True)


@pytest.fixture
def signer(tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test signer")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    usage = x509.KeyUsage(True, True, *[False] * 7)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (tmp_path / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (tmp_path / "certificate").write_bytes(certificate.public_bytes(pem))
    return signers.SimpleSigner.load(tmp_path / "key", tmp_path / "certificate")


def test_two_people_sign_in_turn_and_the_file_stays_valid(fabric, project, signer):
    # Page 1 alone, since pyHanko's time grows with the square of a file's objects.
    (project.path / "short.css").write_text("section:not(#summary) { display: none }")
    settings = f'signers = {json.dumps(ROLES)}\n{ONE_FILE}[report]\nstylesheet = "short.css"\n'
    unsigned = project.data(scores=EIGHT).report(settings, out="unsigned", pdf=True).folder
    folder = shutil.copytree(unsigned, project.path / "out")
    path = folder / "report.pdf"
    fields = PdfReader(path).get_fields()
    assert {name: field["/FT"] for name, field in fields.items()} == dict.fromkeys(ROLES, "/Sig")
    for role in ROLES[:2]:
        writer = IncrementalPdfFileWriter(io.BytesIO(path.read_bytes()))
        signing = signers.PdfSigner(
            signers.PdfSignatureMetadata(field_name=role), signer, stamp_style=NoOpStampStyle()
        )
        path.write_bytes(signing.sign_pdf(writer, existing_fields_only=True).getvalue())

    signatures = PdfFileReader(io.BytesIO(path.read_bytes())).embedded_signatures
    trust = ValidationContext(trust_roots=[signer.signing_cert])
    assert [validation.validate_pdf_signature(s, trust).bottom_line for s in signatures] == [True, True]
    assert [project.run("verify", target).status for target in (path, folder)] == [0, 0]

    # The signed file is a new revision, is never replaced, and is then guarded to its last byte.
    assert [project.run("archive", source).out.split()[-1][-1] for source in (unsigned, folder, folder)] == [
        "1",
        "2",
        "2",
    ]
    assert "signed" in project.run("report", "--out", folder).err
    filed = project.path / "archive" / "m" / "1" / "2" / "report.pdf"
    assert (filed.read_bytes(), project.run("verify", "archive").status) == (path.read_bytes(), 0)
    filed.chmod(0o644)
    filed.write_bytes(path.read_bytes()[:-1] + b" ")
    assert "report.pdf: has changed" in project.run("verify", "archive").err
    assert_pdfa(fabric / "report.pdf", path)


def test_users_text_stays_text_in_a_valid_pdf_with_a_logo(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")  # a font's subset can carry the time
    positive, others = "缺陷<b>$x$", ["عيب في القماش", "\x07_bell", "\U0010fffd", "😀" + "w" * 300]
    frame = rows(1).with_columns(
        pl.col("label").replace_strict({1: positive, 0: "合格"}), g=pl.Series(others * 150)
    )
    Image.new("RGBA", (120, 40), (200, 30, 30, 128)).save(project.path / "logo.png")
    (project.path / "house.css").write_text("h1 { color: #b00 } /* </style><script>alert(1)</script> */")
    style = '[report]\npaper = "Letter"\nlogo = "logo.png"\nstylesheet = "house.css"\n'
    style += (
        '[[report.section]]\ntitle = "Ours"\ntext = "- *a* ![b](logo.png) `c`\\n\\n| d |\\n|-|\\n| e |"\n'
    )
    config = (
        f'signers = ["审核员", "Dr. A", "Dr. A"]\n[data]\nfile = "{project.path}/scores.csv"\npositive = '
        f'"{positive}"\ngroups = ["g"]\n'
    )
    ran = project.data(scores=frame).report(config + style, name="<i>模型</i>", pdf=True)
    path = ran.folder / "report.pdf"
    text = "".join(pdf_pages(path)).replace(" ", "")
    assert all(
        part in text for part in ("<b>$x$", "[U+0007]_bell", "[U+10FFFD]", "fonts-noto-core", "b(logo.png)")
    )
    assert "缺陷" in text or "[U+7F3A][U+9677]" in text
    assert not any(markup in ran.html for markup in ("<b>$x$", "<i>模型", "</style><script>alert"))
    assert all(str(project.path).encode() not in content for content in snapshot(ran.folder).values())
    reader = PdfReader(path)
    assert (reader.pages[0].mediabox.width, len(reader.get_fields())) == (612, 3)
    assert (120, 40) in [picture.image.size for picture in reader.pages[0].images]
    assert signoff.load(ran.folder).write("again")["report.pdf"].read_bytes() == path.read_bytes()
    assert_pdfa(path)


def test_a_stylesheet_cannot_pull_in_other_files(project):
    (project.path / "secret.css").write_text("h1::after { content: 'secret' }")
    (project.path / "house.css").write_text(
        f"h1 {{ background: url({(project.path / 'secret.css').as_uri()}) }}"
    )
    ran = project.data(scores=EIGHT).report(ONE_FILE + '[report]\nstylesheet = "house.css"\n', pdf=True)
    assert (ran.status, "data: URL" in ran.err, ran.folder.exists()) == (2, True, False)


def test_a_crowded_first_page_keeps_its_signatures_and_loses_nothing(project):
    frame = rows(1, gap=-1).with_columns(g=pl.int_range(pl.len()) % 3)
    gates = "".join(gate("recall", "min", limit / 20) for limit in range(1, 15))
    model = f"signers = {json.dumps([f'Role {n}' for n in range(6)])}\n"
    config = model + TWO_FILES + 'groups = ["g"]\n[policy]\nthreshold = 0.5\n'
    name = "long name " * 11
    project.data(validation=frame, test=frame).report(
        config, out="look", name=name
    )  # spent rows stop nothing
    ran = project.report(config + gates, name=name, pdf=True)
    first, *rest = pdf_pages(ran.folder / "report.pdf")
    assert "Role 5" in first and "Failed" in first and "have the same scores" in first
    assert all(f"≥ {5 * n}%" in " ".join(rest) for n in range(1, 15))


def test_a_draft_is_marked_on_every_page_and_has_nothing_to_sign(project):
    path = project.data(validation=rows(1)).report(TWO_FILES, "--draft", pdf=True).folder / "report.pdf"
    assert all("Draft: not for signature" in page for page in pdf_pages(path))
    assert not PdfReader(path).get_fields()


def test_the_same_inputs_give_the_same_bytes_anywhere(fabric, tmp_path):
    outputs = []
    places = {
        "a": {"TZ": "UTC", "LC_ALL": "C", "PYTHONHASHSEED": "1", "POLARS_MAX_THREADS": "1"},
        "b é/c": {"TZ": "Asia/Kathmandu", "LC_ALL": "C.UTF-8", "LANGUAGE": "tr", "PYTHONHASHSEED": "2"},
    }
    for place, env in places.items():
        home = shutil.copytree(fabric.parents[2], tmp_path / place, ignore=shutil.ignore_patterns("reports"))
        ran = process(
            "report", home / "signoff.toml", "--out", home / "out", env=env | {"SOURCE_DATE_EPOCH": "86399"}
        )
        assert ran.returncode == 0
        outputs.append(snapshot(home / "out"))
    assert [name for name in outputs[0] if outputs[0][name] != outputs[1][name]] == []
    assert json.loads(outputs[0]["result.json"])["issued"] == "1970-01-01T23:59:59Z"
    assert json.loads(outputs[0]["result.json"])["digest"] == signoff.load(fabric).digest


def test_the_digest_does_not_depend_on_row_order(fabric, project):
    shutil.copy(fabric.parents[2] / "signoff.toml", project.path)
    splits = {name: pl.read_csv(fabric.parents[2] / f"{name}.csv") for name in ("validation", "test")}
    project.data(**{name: frame.sample(fraction=1, shuffle=True, seed=1) for name, frame in splits.items()})
    assert project.report().result["digest"] == signoff.load(fabric).digest
