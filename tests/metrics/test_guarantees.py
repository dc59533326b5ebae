"""A short run of the simulation in benchmarks/guarantees.py."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import binom


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("guarantees")


def tolerated(runs):
    """An error rate that a true rate of 5% exceeds in one simulation of 10,000."""
    return binom.isf(1e-4, runs, 0.05) / runs


def highest(table):
    return max(rate for row in table.values() for rate in row.values())


def test_frozen_bounds_hold(simulation):
    table = simulation.error_rates(simulation.trials.frozen_bounds, simulation.CURVES, 250)
    assert 0.02 < highest(table) <= tolerated(250)


def test_certificates_hold_where_an_uncorrected_search_does_not(simulation):
    table = simulation.error_rates(simulation.trials.certificates, simulation.CURVES, 300)
    assert table.pop(simulation.trials.UNCORRECTED)["Flat"] > 0.2
    assert 0.02 < highest(table) <= tolerated(300)


def test_the_staircase_certifies_more_than_sgr(simulation):
    table = simulation.certified_coverage({200: 60, 1000: 30, 5000: 10, 50_000: 3})
    staircase, sgr = (list(table[name].values()) for name in ("Staircase", "SGR"))
    assert staircase == pytest.approx([0.30, 0.59, 0.79, 0.92], abs=0.03)
    assert sgr == pytest.approx([0.20, 0.49, 0.74, 0.91], abs=0.03)


def test_clustered_bounds_hold_unless_the_largest_cluster_goes_unseen(simulation):
    table = simulation.error_rates(simulation.trials.clustered_bounds, simulation.CLUSTERS, 200)
    assert table["Clustered"].pop("Rare giant") > 0.5
    assert table.pop(simulation.trials.PLAIN_BINOMIAL)["All or nothing"] > 0.3
    assert highest(table) <= tolerated(200)


def test_approximate_intervals_roughly_hold(simulation):
    table = simulation.interval_errors(300, 40, sizes=(100,))
    assert len(table) == 4
    for row in table.values():
        assert 0.01 < sum(row.values()) / len(row) < 0.11


def test_independent_samples_are_not_taken_for_copies(simulation):
    assert (
        highest(simulation.error_rates(simulation.recognition.false_alarms, simulation.INDEPENDENT, 6)) == 0
    )


def test_a_tenth_of_shared_rows_is_found(simulation):
    sizes = {rows: simulation.Sizes(rows, rows) for rows in (250, 2000, 100_000)}
    for row in simulation.error_rates(simulation.recognition.a_tenth_found, sizes, 8).values():
        assert list(row.values()) == [1, 1, 1]


def test_faulty_rows_are_found_and_sound_ones_are_not(simulation):
    for name, row in simulation.error_rates(simulation.recognition.row_faults, {"": 1000}, 100).items():
        assert row[""] < 0.05 if name.startswith("Sound") else row[""] > 0.95


def test_a_run_rewrites_only_its_own_table(simulation, tmp_path, monkeypatch):
    monkeypatch.setattr("timing.ROOT", tmp_path)
    page = tmp_path / "docs" / "page.md"
    page.parent.mkdir()
    page.write_text("<!-- a -->\nold\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n")
    simulation.publish("page.md", "a", simulation.in_percent({"row": {"x": 0.05}}))
    assert (
        " ".join(page.read_text().split())
        == "<!-- a --> | % | x | | --- | --: | | row | 5.0 | <!-- /a --> <!-- b --> kept <!-- /b -->"
    )
    with pytest.raises(SystemExit):
        simulation.publish("page.md", "absent", "")


def test_an_aimed_policy_passes_nine_times_in_ten_where_a_certified_one_seldom_does(simulation):
    passes, cost, if_certified = simulation.passing.one_gate(20_000, 2000, runs=100).values()
    assert (0.87 < passes < 0.93, cost < 1.05, if_certified < 0.2) == (True, True, True)


def test_forecasts_come_true(simulation):
    found = simulation.passing.end_to_end(simulation.passing.SET_UPS["Recall and precision"], runs=60)
    assert found["Passed"] == pytest.approx(found["Forecast"], abs=0.13)


def test_a_paired_difference_needs_under_half_the_rows_of_separate_bounds(simulation):
    gaffke, apart = simulation.passing.rows_needed(simulation.passing.MEANS["Paired, few differ"], runs=100)
    assert apart > 2 * gaffke


def test_weighed_bounds_hold_unless_heavy_rows_hide_behind_an_unstated_cap(simulation):
    table = simulation.error_rates(simulation.sampling.weighed_bounds, simulation.sampling.DRAWINGS, 60)
    uncapped = [row.pop("Hidden, no caps") for row in table.values()]
    assert highest(table) <= tolerated(60) < max(uncapped)


@pytest.fixture
def labelling(simulation):
    return importlib.import_module("labelling")


@pytest.mark.parametrize("name", ["Review band", "Answers, with a grader", "Against a baseline"])
def test_a_designed_sample_passes_on_few_labels_unless_errors_hide(labelling, name):
    population, budget = replace(labelling.POPULATIONS[name], truth_from=10**6), labelling.BUDGETS[name]
    assert (
        labelling.pass_rate(population, budget, plans=10)
        >= 0.75
        > labelling.simple_rate(population, budget, 50)
    )
    for hiding, looks in (("largest", 1), ("any", 3)):
        assert labelling.pass_rate(population, budget, 10, labelling.HIDINGS[hiding], looks) <= tolerated(50)
