import polars as pl
from support.projects import ONE_FILE, rows


def test_history_orders_versions_and_says_when_the_rows_differ(project):
    def judge(version, frame):
        project.data(scores=frame.with_columns(id=pl.int_range(pl.len())))
        project.report(ONE_FILE + 'id = "id"\n[policy]\nthreshold = 0.5\n', version=version, name="<b>m")
        project.run("archive", "out")

    judge("1.10", rows(1, gap=3))
    judge("1.9", rows(1))
    listed = project.run("history").out
    assert listed.index("1.9") < listed.index("1.10")
    assert "different rows" not in listed
    judge("2", rows(2, 500))
    assert "judged on different rows" in project.run("history").out
    index = (project.path / "archive/index.html").read_text("utf-8")
    assert ("<b>m" in index, index.count("<img"), 'href="%253Cb%253Em/2/1/report.html"' in index) == (
        False,
        3,
        True,
    )
    assert project.run("verify", "archive").status == 0
    (project.path / "archive/index.html").write_text("mine")
    assert "was not written by signoff" in project.run("history").err
