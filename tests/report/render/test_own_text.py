"""The model's identity and the organisation's own sections: on the page, in the digest, in the archive."""

import hashlib
import re
import shutil

import pytest
from support.projects import EIGHT, ONE_FILE, snapshot

import signoff
from signoff.report.render.prose import prose

MODEL = 'artifact = "{}"\nuri = "s3://models/m/1"\ncommit = "3acf382"\nnot_for = "business cards"\n'
SECTION = '[[report.section]]\ntitle = "Findings <b>"\nfile = "{}"\n'
SHA256 = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def enclosed(project):
    (project.path / "model.onnx").write_bytes(b"weights")
    (project.path / "findings.md").write_bytes(b"# Night\r\n\r\nReview it **monthly**.\r\n")
    return project.data(scores=EIGHT)


def test_they_are_printed_recorded_and_outlive_their_files(enclosed):
    home = enclosed.path
    ran = enclosed.report(MODEL.format(home / "model.onnx") + ONE_FILE + SECTION.format(home / "findings.md"))
    first = ran.html.partition('id="end-of-summary"')[0]
    assert all(text in first for text in (SHA256[:12], "s3://models/m/1", "3acf382", "business cards"))
    assert 'Before you sign, read\n<a href="#own-1">“<bdi>Findings &lt;b&gt;</bdi>”' in first
    assert ran.result["model"]["sha256"] == SHA256
    assert all(str(home).encode() not in content for content in snapshot(ran.folder).values())
    assert enclosed.run("verify", "out", "--recompute", "signoff.toml").status == 0
    assert enclosed.run("archive", "out").status == 0

    (home / "model.onnx").write_bytes(b"other weights")
    assert "sha256" in enclosed.run("verify", "out", "--recompute", "signoff.toml").err
    for name in ("model.onnx", "findings.md"):
        (home / name).unlink()
    assert enclosed.run("verify", "archive").status == 0
    (ran.folder / "report.html").unlink()
    again = signoff.load("out").write("again", pdf=False)["report.html"].read_text("utf-8")
    assert "<strong>monthly</strong>" in again and SHA256 in again
    assert again == (home / "archive/m/1/1/report.html").read_text("utf-8")


def test_the_digest_covers_the_text_and_not_its_file(enclosed):
    def digest(**section):
        return signoff.evaluate("scores.csv", {"report": {"section": [{"title": "T", **section}]}}).digest

    shutil.copy("findings.md", "copy.md")
    same = {
        digest(file="findings.md"),
        digest(file="copy.md"),
        digest(text="# Night\n\nReview it **monthly**.\n"),
    }
    assert len(same) == 1
    assert len(same | {digest(text="Review it yearly."), signoff.evaluate("scores.csv").digest}) == 3
    ran = enclosed.report(ONE_FILE + SECTION.format("findings.md"))
    path = ran.folder / "result.json"
    path.write_text(path.read_text("utf-8").replace("monthly", "yearly"), "utf-8")
    with pytest.raises(signoff.StoredError, match="edited"):
        signoff.load("out")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (MODEL.format("none.onnx") + ONE_FILE, "model.artifact: none.onnx: No such file"),
        (MODEL.format(".") + ONE_FILE, "is a folder"),
        (MODEL.format("model.onnx") + f'sha256 = "{"0" * 64}"\n' + ONE_FILE, "not the stated one"),
        (ONE_FILE + SECTION.format("none.md"), "report.section: none.md: No such file"),
        (ONE_FILE + SECTION.format("huge.md"), "huge.md is larger than 100 kB"),
        (ONE_FILE + SECTION.format("latin.md"), "latin.md is not UTF-8"),
        (ONE_FILE + SECTION.format("blank.md"), "blank.md is empty"),
        (ONE_FILE + '[[report.section]]\ntitle = "T"\n', "either file or text"),
    ],
)
def test_bad_files_are_refused_in_a_line(enclosed, config, message):
    for name, content in {"huge.md": b"a" * 100_001, "latin.md": b"caf\xe9", "blank.md": b"\n"}.items():
        (enclosed.path / name).write_bytes(content)
    ran = enclosed.report(config)
    assert (ran.status, message in ran.err, ran.err.count("\n"), ran.folder.exists()) == (2, True, 1, False)


MARKDOWN = (
    "## A\n\n<script>x</script> <img src=a.png> ![plot <b>](b.png) [audit](https://example.org/a) \x07\n"
    "<https://example.org/b> [![c](c.png)](d.html) [e][1] [f](javascript:x) &#x202e;\n\n[1]: e.html\n\n"
    '[g](mailto:g@example.org "title") [h](#a) [i](//example.org) [j](ftp://example.org)\n\n'
    '```"><b>\n<i>\x1b\n```\n\n| a | "><b> |\n|--:|-|\n| <u> | v |\n'
)
TAGS = {"h3", "p", "pre", "code", "div", "table", "thead", "tbody", "tr", "th", "td"}


def test_markdown_runs_nothing_and_fetches_nothing():
    html = prose(MARKDOWN)
    assert set(re.findall(r"<(\w+)", html)) == TAGS
    assert set(re.findall(r"<\w+ ([^>]*)>", html)) == {
        'dir="auto"',
        'style="text-align:right"',
        'id="heading-a"',
        'class="table long"',
        'data-label="&quot;&gt;&lt;b&gt;"',
    }
    for text in ("&lt;script&gt;", "plot &lt;b&gt; (b.png)", "audit (https://example.org/a)", "e (e.html)"):
        assert text in html
    assert all(f"[U+{code}]" in html for code in ("0007", "001B", "202E"))


def test_on_screen_only_links_to_the_web_to_mail_and_within_the_page_can_be_followed():
    html = prose(MARKDOWN, has_links=True)
    assert set(re.findall(r"<(\w+)", html)) == TAGS | {"a", "span"}
    followed = ["https://example.org/a", "https://example.org/b", "mailto:g@example.org", "#heading-a"]
    assert re.findall("<a ([^>]*)>", html) == [f'href="{each}" rel="noreferrer"' for each in followed]
