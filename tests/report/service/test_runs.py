"""Runs of periods, against SciPy: in one file, across archived checks, and under `verify`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import signoff
from signoff.metrics.gates.runs import combined
from signoff.report.cli.commands import run
from signoff.report.record import digests

CONFIG = {
    "model": {"name": "m", "version": "1"},
    "data": {"count": "n"},
    "policy": {"threshold": 0.5},
    "gate": ["recall>=0.8"],
}
LEVEL = 0.05 / 12


def month(number, caught, positives=200, negatives=400, day=10):
    cells = [(0.9, 1, caught), (0.1, 1, positives - caught), (0.8, 0, 3), (0.2, 0, negatives - 3)]
    frame = pl.DataFrame(cells, ["score", "label", "n"], orient="row")
    return frame.with_columns(day=pl.date(2027, number, day))


def months(*caught, **sizes):
    return pl.concat(month(number, each, **sizes) for number, each in enumerate(caught, 1))


def sign_off(frame=None, **more):
    frame = month(1, 185, 205, 500).drop("day") if frame is None else frame
    signoff.evaluate(frame, CONFIG | more).write("out", pdf=False)
    assert run(["archive", "out"]) == 0


def check(frame, config=None, **options):
    return signoff.check(frame, config, time="day", **options)


def filed(result):
    result.write("checked", pdf=False)
    assert run(["archive", "checked"]) == 0  # which verifies it
    return result


def statuses(result):
    return [period.status for period in result.periods]


def with_data(**keys):
    return CONFIG | {"data": CONFIG["data"] | keys}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_scipy(caught):
    due = []
    for end in range(1, len(caught) + 1):
        levels = {}
        for length, share in ((1, 2), (3, 1), (6, 1), (10, 4)):
            levels[min(length, end)] = levels.get(min(length, end), 0) + LEVEL * share / 8
        is_rare = any(
            stats.binom.cdf(sum(caught[end - length : end]), 200 * length, 0.8) < level
            for length, level in levels.items()
            if "holds" not in due[end - length :]
        )
        holds, misses = stats.binom.sf(caught[end - 1] - 1, 200, 0.8) <= 0.05, caught[end - 1] < 160
        due.append("holds" if holds else "open" if not misses else "breached" if is_rare else "at-risk")
    return due


def test_statuses_are_those_of_binomial_tests_on_the_windows():
    sign_off()
    years = [*np.random.default_rng(0).binomial(200, 0.77, (6, 12)).tolist(), [146] * 3 + [180] + [150] * 8]
    assert [statuses(check(months(*year))) for year in years] == [by_scipy(year) for year in years]
    assert len({status for year in years for status in by_scipy(year)}) == 4


def test_archived_checks_of_single_months_give_what_one_file_does():
    sign_off()
    caught = [148, 148, 148, 165, 180]
    found = [filed(check(month(number, each))) for number, each in enumerate(caught, 1)]
    assert [each.status for each in found] == by_scipy(caught)
    assert [each.exit_status for each in found] == [0, 1, 1, 1, 0]
    assert "Over the 3 months from January to March 2027 it was 74.0%" in str(found[2])
    assert "first breached in February 2027" in str(found[3])
    assert check(month(3, 148)).digest == found[2].digest  # its own archived rows do not count twice


@pytest.mark.parametrize("forged", ["run", "status", "earlier", "method"])
def test_verify_works_a_run_out_again(forged, capsys):
    sign_off()
    filed(check(months(150, 150)))
    path = check(month(3, 148)).write("latest", pdf=False)["result.json"]
    fields = json.loads(path.read_text("utf-8"))
    period, gate = fields["periods"][0], fields["periods"][0]["gates"][0]
    assert gate["run"]["estimate"]["upper"] == pytest.approx(stats.beta.isf(LEVEL * 3 / 4, 449, 152))
    if forged == "run":
        gate["run"]["estimate"]["upper"] = 0.7
    elif forged == "status":
        gate |= {"status": "at-risk", "result": "inconclusive", "run": None}
        period["status"] = fields["status"] = fields["course"]["status"] = "at-risk"
    else:
        fields[forged] = [] if forged == "earlier" else "guess/1"
    path.write_text(json.dumps(fields | {"digest": digests.of_result(fields)}))
    assert run(["verify", "latest"]) == 1
    assert ("guess/1" if forged == "method" else "gates[0].run") in capsys.readouterr().err


def test_thin_months_hold_together():
    sign_off()
    found = filed(check(months(*[9] * 12, positives=10)))
    (held,) = found.held_over
    assert (found.status, len(held.periods)) == ("open", 12)
    assert held.estimate.lower == pytest.approx(stats.beta.ppf(0.05 / 3, 108, 13))
    assert "Within its limits over 12 months" in str(found)
    assert check(months(195, 195, 161)).held_over == ()


def test_gaps_count_in_a_run_as_the_best_case():
    sign_off()
    gaps = month(1, 0, 4)[1:2].with_columns(label=None)  # cleared, so at best they are no positives
    frame = pl.concat([months(150, 150, 148), gaps, gaps.with_columns(score=0.9, day=pl.date(2027, 2, 1))])
    found = filed(check(frame, with_data(missing="drop")))
    upper = found.periods[-1].gates[0].run.estimate.upper
    assert upper == pytest.approx(stats.beta.isf(LEVEL * 3 / 4, 453, 152))


def test_losses_by_amount_are_found_by_combining_months():
    config = with_data(amount="eur", max_amount=20) | {"gate": ["recall>=0.8 by amount"]}
    sign_off(month(1, 185).with_columns(eur=20), **config)
    found = filed(check(months(*[149] * 6).with_columns(eur=20)))
    assert (statuses(found)[0], found.status) == ("at-risk", "breached")
    claim = found.periods[-1].gates[0].run
    exact = combined([stats.binom.cdf(149, 200, 0.8)] * len(claim.periods))
    assert exact <= claim.p <= claim.delta


def test_combined_p_values_are_uniform_by_simulation():
    draws = np.random.default_rng(0).random((200_000, 4))
    products, p_values = np.where(draws <= 0.5, draws, 1).prod(axis=1), [0.1, 0.2, 0.7, 0.4]
    assert combined(p_values) == pytest.approx((products <= 0.1 * 0.2 * 0.4).mean(), abs=0.003)


def test_quarters_and_weeks_share_the_error_of_a_year():
    sign_off()
    found = filed(check(months(*[150] * 7), every="quarter"))
    assert [(each.period, each.rows) for each in found.periods] == [
        ("2027-Q1", 1800),
        ("2027-Q2", 1800),
        ("2027-Q3", 600),
    ]
    assert (found.breach_delta, check(months(150), every="week").breach_delta) == (0.05 / 4, 0.05 / 52)


def test_a_sample_by_class_is_not_assumed_of_rows_from_service():
    config = with_data(prevalence=0.02) | {"gate": ["precision>=0.3"]}
    sign_off(**config)
    whole_log = check(month(1, 180, negatives=9800))
    assert whole_log.periods[0].gates[0].estimate.value == pytest.approx(180 / 183)
    with pytest.raises(signoff.DataError, match="ambiguous"):
        check(month(1, 180))
    values = [check(month(1, 180), sampled=each).periods[0].gates[0].estimate.value for each in (True, False)]
    assert values == pytest.approx([0.018 / (0.018 + 0.98 * 3 / 400), 180 / 183])


def test_the_page_has_other_settings_real_counts_groups_and_missing_months():
    model = CONFIG["model"] | {"volume": 200, "per": "month"}
    sign_off(
        month(1, 185).with_columns(site=pl.lit("north")), **with_data(groups=["site"]) | {"model": model}
    )
    config = CONFIG | {"model": model, "costs": {"false_negative": 4}}
    found = check(pl.concat([month(1, 180), month(4, 177)]).with_columns(site=pl.lit("south")), config)
    page = found.write("checked", pdf=False)["report.html"].read_text("utf-8")
    said = ("costs.false_negative is 4 (was not set)", "3.0 times", "2027-02 and 2027-03", "south", ">183<")
    assert [text for text in said if text not in page + str(found)] == []


def test_no_label_column_and_a_month_with_only_an_empty_row():
    sign_off()
    found = filed(check(months(180, 180).drop("label")))
    assert statuses(found) == ["unlabelled"] * 2 and "no column “label”" in str(found)
    empty = month(2, 1)[:1].with_columns(score=None, label=None)
    found = filed(check(pl.concat([month(1, 180), empty, month(3, 180)]), with_data(missing="drop")))
    assert statuses(found) == ["holds", "holds"] and str(found).count("score in 2027-02") == 1


def test_the_stability_index_is_that_of_a_histogram():
    rng = np.random.default_rng(0)
    then, now = rng.normal(size=5000), rng.normal(0.4, 1.3, 3000)
    sign_off(pl.DataFrame({"score": then, "label": then > 0.6, "n": 1}))
    found = signoff.check(pl.DataFrame({"score": now, "n": 1}), period="May")
    edges = [-np.inf, *np.quantile(then, np.arange(1, 10) / 10, method="midpoint"), np.inf]
    expected, actual = (np.histogram(each, edges)[0] / len(each) for each in (then, now))
    due = stats.entropy(expected, actual) + stats.entropy(actual, expected)
    assert found.periods[0].scores.psi == pytest.approx(due)


def history(capsys):
    capsys.readouterr()
    assert run(["history"]) == 0
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("later", ["a few rows", "an easier limit", "a later month on an easier limit"])
def test_a_later_check_does_not_erase_a_breach(later, capsys):
    sign_off()
    filed(check(months(180, 120)))
    easier = CONFIG | {"gate": ["recall>=0.5"]}
    if later == "a few rows":
        filed(check(month(2, 30, 30, 40)))
    else:
        filed(check(month(3, 120) if "month" in later else months(180, 120), easier))
    assert "it was breached in February 2027" in history(capsys)
    filed(check(months(180, 180)))  # the same days, with corrected labels
    assert "broke" not in history(capsys)


def test_the_history_of_targets_leads_with_the_first_to_break(capsys):
    def both(first, second):
        def rows(caught):
            return pl.Series([0.9] * caught + [0.1] * (240 - caught))

        return pl.DataFrame({"p": rows(first), "q": rows(second), "label": [1] * 200 + [0] * 40})

    targets = [{"name": name, "score": name, "label": "label"} for name in "pq"]
    sign_off(both(185, 186), data={}, target=targets)
    caught = [(180, 181), (180, 120), (121, 120)]
    filed(
        check(
            pl.concat(both(*each).with_columns(day=pl.date(2027, at, 1)) for at, each in enumerate(caught, 1))
        )
    )
    said, page = history(capsys), Path("archive/index.html").read_text("utf-8")
    assert "“q” was breached in February 2027" in said and "“p” (since March 2027) is breached too" in said
    assert (page.count("✕ Breached</b>"), page.count("<img"), "another rule" in page) == (2, 2, False)


def test_versions_stand_side_by_side(capsys):
    sign_off()
    sign_off(month(1, 190), model={"name": "m", "version": "2"})
    filed(check(month(2, 176)))
    said = history(capsys).partition("Side by side")[2]
    assert "Recall 90.2% 95.0% in service 88.0%" in said and "Cost" not in said  # none was stated


@pytest.mark.parametrize(
    ("caught", "said"), [((159, 180, 159, 159, 159), "in 3 months in a row"), ((159, 180, 159), None)]
)
def test_a_miss_that_lasts_is_said_to(caught, said):
    sign_off()
    result = check(months(*caught))
    assert statuses(result)[-1] == "at-risk"
    assert said in str(result) if said else "in a row" not in str(result)


def test_more_labels_are_not_asked_of_a_month_that_has_them_all():
    sign_off()
    said = str(check(months(162)))
    assert "check by quarter" in said and "abel more" not in said
