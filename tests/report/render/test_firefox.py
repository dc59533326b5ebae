"""The explorer, the download and the print in Firefox."""

import base64
import io

from support.firefox import BACKSPACE, ENTER, firefox, once
from support.projects import needs, pdf_pages, rows, sized

import signoff

FLAG = "#flag-edge [type=text]"


def test_firefox_counts_downloads_and_prints_alike(tmp_path):
    frame = sized(rows(1))
    config = {"data": {"weight": "w", "synthetic": True}, "costs": {"false_negative": 4, "abstain": 0.3}}
    result = signoff.evaluate(frame, config)
    paths = result.write(tmp_path / "out", pdf=False)
    with firefox(needs("firefox-esr"), tmp_path / "profile") as browser:

        def true_flags():
            return browser.on("#explorer:not([hidden]) .cell-0", "GetElementText").split()[0]

        def agrees():
            typed = float(browser.on(FLAG, "GetElementProperty", name="value"))
            return true_flags() == str(frame.filter(frame["score"] >= typed)["label"].sum())

        browser.send("Navigate", url=paths["report.html"].as_uri())
        assert true_flags() == str(result.outcome.tp)
        browser.on(FLAG, "ElementSendKeys", text=f"{BACKSPACE * 20}0.9{ENTER}")
        assert true_flags() != str(result.outcome.tp) and agrees()
        browser.send("Navigate", url="about:blank")
        browser.send("Back")
        assert once(agrees)

        browser.on("#pager-download", "ElementClick")
        saved = tmp_path / "profile" / "thresholds.csv"
        assert once(lambda: saved.exists() and saved.read_bytes()) == paths["thresholds.csv"].read_bytes()
        pages = pdf_pages(io.BytesIO(base64.b64decode(browser.send("Print"))))
    assert len(pages) > 3
    assert all(result.digest[:16] in page and "Synthetic data" in page for page in pages)
