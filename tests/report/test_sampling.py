"""`signoff sample`, from the draw to the archive."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from support.projects import (
    COSTS,
    EXAMPLES,
    ROOT,
    fixed,
    gate,
    pdf_pages,
    process,
    rows,
    snapshot,
    state,
    with_ids,
)

import signoff

POOL = '[data]\nvalidation = "validation.csv"\nid = "id"\n[sample]\npool = "pool.csv"\n'
RECALL = fixed(0.5) + gate("recall", "min", 0.78)
VALIDATION, TRUTH = with_ids(rows(1, 2000, digits=6)), with_ids(rows(2, 8000, digits=6), 10_000)
CONFIG = {"data": {"id": "id"}, "policy": {"threshold": 0.5}, "gate": ["recall>=0.78"]}


@pytest.fixture
def pool(project):
    project.data(validation=VALIDATION, pool=TRUTH.drop("label")).configure(POOL + RECALL)
    return project


def fill(project, look=1, truth=TRUTH, change=lambda sheet: sheet):
    path = project.path / f"to-label-{look}.csv"
    sheet = pl.read_csv(path).select("id").join(truth.select("id", "label"), "id", maintain_order="left")
    change(sheet).write_csv(path)
    return sheet


def judged(config=CONFIG, validation=VALIDATION, truth=TRUTH, seed=1, **options):
    data = {"validation": validation, "pool": truth.drop("label")}
    draw = signoff.sample(data, config, seed=seed)
    labels = truth.filter(pl.col("id").is_in(draw.ids)).select("id", "label")
    return draw, signoff.evaluate(data | {"labels": labels}, config, sample=draw, **options)


def test_the_example_goes_from_the_draw_to_the_archive(project):
    shutil.copytree(
        EXAMPLES / "adverts",
        project.path,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("signoff-*", "to-*"),
    )
    drawn = project.run("sample")
    sheet = pl.read_csv("to-label-1.csv")
    assert f"{len(sheet)} labels" in drawn.out and "A simple random sample would need" in drawn.out
    ran = project.report(pdf=True)
    assert (state(ran), ran.result["counts"]["rows"]) == ((0, "held-out", "pass"), len(sheet))
    pages = pdf_pages(ran.folder / "report.pdf")
    assert f"{len(sheet)} of a pool of 16,000 rows" in pages[0] and "How the rows were drawn" in pages[1]
    assert "guessing" not in pages[0] and "could be" in pages[0]  # no AP, no curve, no bare estimate
    assert project.run("archive", "out").status == 0
    (project.path / "signoff-sample.json").unlink()
    assert project.run("verify", "archive", "--recompute", "signoff.toml").status == 0
    labels = pl.read_csv("labels.csv")
    labels.with_columns(
        scam=pl.when(pl.col("advert") == sheet["advert"][0]).then(1 - pl.col("scam")).otherwise("scam")
    ).write_csv("labels.csv")
    assert project.run("verify", "archive", "--recompute", "signoff.toml").status == 1


def test_the_sheet_is_blind_and_the_same_twice(pool):
    pool.run("sample")
    before, sheet = snapshot(pool.path), pl.read_csv("to-label-1.csv")
    assert sheet.columns == ["id", "label"] and sheet["label"].null_count() == len(sheet)
    shown = sheet.join(TRUTH, "id", maintain_order="left").with_row_index()
    assert max(abs(shown.select(pl.corr("index", name)).item()) for name in ("id", "score")) < 0.2
    TRUTH.drop("label").reverse().write_csv("pool.csv")
    (pool.path / "to-label-1.csv").unlink()
    assert pool.run("sample").status == 0
    assert snapshot(pool.path) | {"pool.csv": b""} == before | {"pool.csv": b""}


def test_anyone_can_check_the_draw():
    import polars_hash

    draw, result = judged()
    plan = result.drawn.design.plan
    hashes = TRUTH.select(polars_hash.col("id").cast(pl.String).nchash.xxhash64(seed=1))["id"].to_list()
    bands = (TRUTH["score"].to_numpy()[:, None] < np.array(plan.layout.edges)).sum(axis=1)
    due = [h % 10 != 0 and h / 2**64 < plan.chances[0][band] for h, band in zip(hashes, bands, strict=True)]
    assert sorted(draw.ids) == TRUTH.filter(pl.Series(due))["id"].to_list()
    in_use = TRUTH.filter(pl.Series([h % 10 != 0 for h in hashes]))
    assert (result.measures["flag_rate"].k, result.measures["flag_rate"].n) == (
        (in_use["score"] >= 0.5).sum(),
        len(in_use),
    )


def test_labels_on_other_rows_are_not_used():
    draw, result = judged()
    wrong = TRUTH.with_columns(label=pl.when(pl.col("id").is_in(draw.ids)).then("label").otherwise(1))
    data = {"validation": VALIDATION, "pool": wrong, "labels": wrong}
    assert signoff.evaluate(data, CONFIG, sample=draw).digest == result.digest


def test_a_missing_label_is_the_worst_case_and_filling_it_in_is_no_new_look(pool):
    pool.run("sample")
    fill(
        pool,
        change=lambda sheet: sheet.with_columns(label=pl.when(pl.int_range(pl.len()) % 3 > 0).then("label")),
    )
    first = pool.report()
    assert (state(first), "labels-missing" in first.warnings) == ((3, "prespecified", "inconclusive"), True)
    fill(pool)
    second = pool.report()
    assert (state(second), second.warnings) == ((0, "prespecified", "pass"), {})


def test_a_label_changed_after_a_look_is_reuse(pool):
    pool.configure(POOL + "budget = 60\n" + RECALL)
    pool.run("sample")
    fill(pool)
    assert pool.report().status != 0
    fill(pool, truth=TRUTH.with_columns(label=(pl.col("score") >= 0.5).cast(int)))
    assert pool.report().result["evidence"] == "exploratory"


def test_planned_looks_top_up_and_then_stop(pool):
    pool.configure(POOL + "budget = 50\n" + RECALL + "[bounds]\nlooks = 2\n")
    assert "cannot be expected to settle" in pool.run("sample").out
    first = fill(pool)
    pool.run("sample")
    assert not (pool.path / "to-label-2.csv").exists()
    assert pool.report().status == 3
    pool.run("sample")
    second, ran = fill(pool, 2), pool.report()
    assert set(first["id"]).isdisjoint(second["id"]) and ran.result["counts"]["rows"] == len(first) + len(
        second
    )
    assert (ran.result["evidence"], ran.result["gates"][0]["estimate"]["delta"]) == ("prespecified", 0.025)
    assert ran.assumptions["unseen"] == ("assumed", "planned-look") and not ran.warnings
    pool.run("sample")
    assert not (pool.path / "to-label-3.csv").exists()


def test_another_seed_is_another_attempt_and_never_costs_a_label(pool):
    pool.run("sample")
    pool.run("sample", "--seed", 2)
    fill(pool)
    ran = pool.report()
    assert (ran.result["evidence"], list(ran.warnings)) == ("prespecified", ["drawn-before"])
    before = snapshot(pool.path)
    assert "may hold labels" in pool.run("sample", "--seed", 3).err
    assert snapshot(pool.path) == before
    (pool.path / "to-label-1.csv").rename("old.csv")
    pool.run("sample", "--seed", 3)
    fill(pool)
    ran = pool.report()
    assert (state(ran)[1], ran.assumptions["unseen"][1]) == ("exploratory", "settings-changed")


def test_another_draw_from_a_judged_pool_is_known_even_if_no_label_is_shared(tmp_path):
    truth, config = with_ids(rows(2, 200_000, digits=9), 10_000), CONFIG | {"sample": {"budget": 60}}
    first, _ = judged(config, truth=truth, ledger=tmp_path / "ledger")
    second, result = judged(config, truth=truth[1:], seed=2, ledger=tmp_path / "ledger")
    assert set(first.ids).isdisjoint(second.ids) and result.evidence == "exploratory"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda p: p.configure(POOL + RECALL.replace("0.78", "0.7")), "The gates changed"),
        (lambda p: p.configure(POOL + RECALL.replace("0.5", "0.4")), "The thresholds changed"),
        (lambda p: p.configure(POOL + RECALL + COSTS), "The costs or constraints changed"),
        (lambda p: p.configure(POOL + RECALL + "[bounds]\nlooks = 3\n"), "looks changed"),
        (lambda p: p.configure(POOL + RECALL, version="2"), "was drawn for m 1"),
        (lambda p: p.data(pool=TRUTH[1:]), "the pool changed"),
        (lambda p: p.data(pool=TRUTH.with_columns(pl.col("score").reverse())), "the pool changed"),
        (lambda p: p.data(validation=VALIDATION[1:]), "The validation rows changed"),
    ],
)
def test_a_change_after_the_draw_is_refused(pool, change, said):
    pool.run("sample")
    fill(pool)
    change(pool)
    assert [(ran.status, said in ran.err) for ran in (pool.report(), pool.run("sample"))] == [(2, True)] * 2


def test_an_edited_design_is_refused(pool):
    pool.run("sample")
    path = pool.path / "signoff-sample.json"
    frozen = json.loads(path.read_text())
    frozen["design"]["plan"]["chances"][0][-1] = 1
    path.write_text(json.dumps(frozen))
    assert "edited after the draw" in pool.report().err


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda sheet: sheet.with_columns(label=None), "has no label yet"),
        (lambda sheet: sheet.clear(), "there are no rows"),
        (lambda sheet: sheet.with_columns(pl.col("id") * 100), "no label is for a drawn row"),
        (
            lambda sheet: pl.concat([sheet, sheet[:1].with_columns(label=1 - pl.col("label"))]),
            "differs from another",
        ),
        (
            lambda sheet: sheet.with_columns(pl.col("label").cast(str).replace("0", "no")),
            "as the validation rows do",
        ),
    ],
)
def test_a_faulty_sheet_is_named(pool, change, said):
    pool.run("sample")
    fill(pool, change=change)
    ran = pool.report()
    assert (ran.status, said in ran.err, "to-label-1.csv" in ran.err) == (2, True, True)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (pl.concat([TRUTH, TRUTH[:1]]), "repeats an id: line 2"),
        (pl.concat([TRUTH, VALIDATION[:1]]), "validation rows have too: line 8002"),
    ],
)
def test_a_faulty_pool_is_refused_before_anyone_labels(pool, given, said):
    assert said in pool.data(pool=given).run("sample").err


def test_a_pool_that_cannot_settle_the_gates_draws_nothing(pool):
    pool.configure(POOL + RECALL.replace("0.78", "0.95"))
    before, ran = snapshot(pool.path), pool.run("sample")
    assert (ran.status, "This pool cannot" in ran.err, snapshot(pool.path)) == (2, True, before)


@pytest.mark.parametrize("keeps_apostrophes", [True, False])
def test_ids_survive_a_spreadsheet(pool, keeps_apostrophes):
    forms = ["00{}", "=A{}", "+{}", "@{}", "1234567890123{}", "{}e5", "MAR{}", "é{}", "3-{}", "a,{}"]
    truth = TRUTH.with_columns(id=pl.Series([forms[at % 10].format(at) for at in range(len(TRUTH))]))
    pool.data(pool=truth.drop("label")).run("sample")
    ids = pl.read_csv("to-label-1.csv", infer_schema=False)["id"]
    assert set(ids.str.head(1)) == {"'", "é", "a"}
    bare = ids.str.strip_prefix("'")
    sheet = pl.DataFrame(
        {"id": ids if keeps_apostrophes else bare, "label": bare.replace_strict(truth["id"], truth["label"])}
    )
    sheet.sort("id").write_csv("to-label-1.csv", separator=";", line_terminator="\r\n", include_bom=True)
    ran = pool.report()
    assert (ran.result["counts"]["rows"], ran.warnings) == (len(ids), {})


@pytest.mark.parametrize("as_number", [True, False])
def test_a_good_judge_saves_labels(as_number):
    def with_judge(frame, seed):
        guess = 4 * frame["label"] + np.random.default_rng(seed).normal(size=len(frame))
        return frame.with_columns(
            judge=guess if as_number else (guess > 2).replace_strict([True, False], ["yes", "no"])
        )

    data = {"validation": with_judge(VALIDATION, 1), "pool": with_judge(TRUTH, 2)}
    config = CONFIG | {"gate": ["precision>=0.7"], "sample": {"proxy": "judge"}}
    draw, result = judged(config, data["validation"], data["pool"])
    assert len(draw.ids) < 0.9 * len(signoff.sample(data, config | {"sample": {}}).ids)
    assert result.drawn.design.plan.layout.hints == (7 if as_number else 3)


def everything(frame, seed):
    rng = np.random.default_rng(seed)
    return frame.with_columns(
        old=frame["score"] + rng.normal(0, 0.2, len(frame)),
        site=pl.Series(rng.choice(["a", "b"], len(frame))),
    )


@pytest.mark.parametrize(
    "more",
    [
        {"costs": {"abstain": 0.2}, "policy": None, "gate": ["miss_rate<=0.1", "abstain_rate<=0.4"]},
        {"gate": ["recall>=0.75 by site", "recall<=0.2 between site", "f1>=0.7"]},
        {
            "baseline": {"score": "old"},
            "gate": ["cost<=0 against baseline", "precision>=-0.1 against baseline"],
        },
        {"data": {"task": "selective", "correct": "label"}, "costs": {"abstain": 0.3}, "gate": ["risk<=0.3"]},
        {"data": {"prevalence": 0.3, "resolution": 0.01}, "policy": None, "sample": {"budget": 900}},
        {"gate": [], "sample": {"budget": 300}},
        {"sample": {"budget": 10_000}},
    ],
)
def test_bounds_hold_the_pool_s_own_values_and_the_record_verifies(project, more):
    config = CONFIG | more | {"data": {"id": "id", "groups": ["site"], **more.get("data", {})}}
    config |= {"bounds": {"confidence": 0.999}}
    truth = everything(TRUTH, 2)
    _, result = judged(config, everything(VALIDATION, 1), truth)
    policy = {"threshold": result.policy.threshold, "abstain_from": result.policy.abstain_from}
    plain = {key: value for key, value in config.items() if key in ("data", "costs")}
    whole = signoff.evaluate(truth, plain | {"policy": policy})
    for name, known in whole.measures.items():
        assert result.measures[name].lower <= known.value <= result.measures[name].upper
    assert result.verdict in ("pass", None)
    result.write("out", pdf=False)
    assert project.run("verify", "out").status == 0


def test_a_typed_threshold_on_a_score_must_pass_in_float32_too():
    def coarse(frame):
        return frame.with_columns(
            score=pl.when(pl.col("score") >= 0.5).then(0.7).otherwise(pl.col("score").round(2))
        )

    _, result = judged(CONFIG | {"policy": {"threshold": 0.7}}, coarse(VALIDATION), coarse(TRUTH), seed=2)
    assert (result.verdict, [each.code for each in result.warnings]) == ("inconclusive", ["edge-on-score"])


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (TRUTH.filter(pl.col("score") >= 0.5), "clears none"),
        (
            pl.concat([TRUTH[:300].with_columns(id=pl.int_range(300) + 10_000 * k) for k in range(1, 21)]),
            "copies",
        ),
        (VALIDATION.with_columns(id=pl.int_range(len(VALIDATION)) + 10_000), "under other ids"),
    ],
)
@pytest.mark.parametrize("screened", [1_000_000, 1500])
def test_a_pool_that_could_earn_no_pass_is_refused(truth, cause, screened, monkeypatch):
    monkeypatch.setattr("signoff.report.study.pool_screens._ROWS_SCREENED", screened)
    with pytest.raises(signoff.DataError, match=cause):
        judged(truth=truth)


def test_percentiles_are_not_taken_for_copies():
    def binned(frame):
        return frame.with_columns(score=(pl.col("score").rank("ordinal") - 1) * 100 // len(frame) / 100)

    _, result = judged(validation=binned(VALIDATION), truth=binned(TRUTH))
    assert result.evidence != "exploratory"


def test_a_queue_shows_precision_and_no_recall():
    _, result = judged(CONFIG | {"gate": ["precision>=0.3"]}, truth=TRUTH.filter(pl.col("score") >= 0.5))
    assert result.verdict == "pass" and not result.measures["recall"].holds


def test_page_one_counts_the_pools_gaps(pool):
    gapped = TRUTH.with_columns(score=pl.when(pl.int_range(len(TRUTH)) >= 702).then("score"))
    pool.data(pool=gapped.drop("label")).configure(
        POOL.replace("[sample]", 'missing = "drop"\n[sample]') + RECALL
    )
    drawn = pool.run("sample")
    fill(pool)
    ran = pool.report()
    assert all("702 more rows of the pool lack a value" in each.out for each in (drawn, ran))
    assert "pool-rows-dropped" in ran.warnings
    assert [each["status"] for each in ran.result["assumptions"] if each["code"] == "complete"] == ["checked"]
    # Each of them may be a missed positive.
    assert ran.result["gates"][0]["estimate"]["lower"] < TRUTH["label"].sum() / (TRUTH["label"].sum() + 600)
    assert pool.run("verify", str(ran.folder)).status == 0
    assert (
        "702 rows with a missing value"
        in (ran.folder / "report.html").read_text().split('end-of-summary"')[0]
    )


def test_one_versions_right_answers_do_not_judge_the_next(project):
    data = POOL.replace(
        "[sample]", 'task = "selective"\ncorrect = "label"\n[sample]\nlabels = "done.csv"\nbudget = 200'
    )
    project.data(validation=VALIDATION, pool=TRUTH.drop("label")).configure(
        data + fixed(0.5) + gate("risk", "max", 0.6) + "[costs]\nabstain = 0.3\n"
    )
    assert project.run("sample").status == 0
    TRUTH.select("id", "label").write_csv("done.csv")
    config = project.path / "signoff.toml"
    config.write_text(config.read_text().replace('version = "', 'version = "next-'))
    refused = project.run("sample", "--again")
    assert refused.status == 2 and "cannot judge this version" in " ".join(refused.err.split())


def test_finishing_a_sheet_keeps_its_reuse_reason(tmp_path):
    ledger, data = tmp_path / "ledger.jsonl", {"validation": VALIDATION, "pool": TRUTH.drop("label")}
    judged(ledger=ledger)
    config = CONFIG | {"data": {"id": "id", "reuse_reason": "The first sheet was lost."}}
    draw = signoff.sample(data, config, seed=2)
    labels = TRUTH.filter(pl.col("id").is_in(draw.ids)).select("id", "label")
    half, whole = (
        signoff.evaluate(data | {"labels": part}, config, sample=draw, ledger=ledger)
        for part in (labels[::2], labels)
    )
    assert half.basis.history.excused and whole.basis.history.reasons == half.basis.history.reasons


def test_an_ignored_label_is_not_asked_for_again(pool):
    pool.configure(POOL.replace("[sample]", "ignore = [-1]\n[sample]") + RECALL)
    assert "A row left empty or labelled “-1” counts as the worst case." in pool.run("sample").out
    every_other = pl.when(pl.int_range(pl.len()) % 2 == 0).then("label").otherwise(-1)
    fill(pool, change=lambda sheet: sheet.with_columns(label=every_other))
    ran = pool.report()
    assert ran.status == 3 and "still missing" not in ran.out
    assert "or are labelled “-1”" in ran.warnings["labels-missing"]
    assert "draw from a new pool without such rows" in ran.out


def test_only_the_first_draw_gives_a_chance_or_offers_another_draw():
    data = {"validation": VALIDATION, "pool": TRUTH.drop("label")}
    config = CONFIG | {"sample": {"budget": 20}, "bounds": {"looks": 2}}
    draw = signoff.sample(data, config)
    assert {"Chance", "Warning"} <= dict(draw.lines()).keys()
    assert {"Chance", "Warning"}.isdisjoint(dict(draw.next().lines()))
    assert "chance of passing (" not in str(signoff.evaluate(data, config, draft=True))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("id,label", "id;label;notes").replace(",\n", ";1;seen,\n"),
        lambda text: text.replace(",\n", " unsure,\n", 1),
        lambda text: "".join(text.splitlines(keepends=True)[:-1]),
    ],
)
@pytest.mark.parametrize("begun_by_0_2_0", [True, False])
def test_a_new_draw_replaces_only_the_very_bytes_that_were_written(pool, edit, begun_by_0_2_0):
    if begun_by_0_2_0:
        shutil.copytree(ROOT / "tests/stored/format-2/drawn", pool.path, dirs_exist_ok=True)
    else:
        pool.run("sample")
    sheet = pool.path / "to-label-1.csv"
    written = sheet.read_bytes()
    sheet.write_bytes(edit(written.decode()).encode())
    before, ran = snapshot(pool.path), pool.run("sample", "--again", "--seed", 5)
    assert (ran.status, "never overwritten" in ran.err, snapshot(pool.path)) == (2, True, before)
    sheet.write_bytes(written)
    assert pool.run("sample", "--again", "--seed", 5).status == 0 and sheet.read_bytes() != written


def test_an_untouched_sheet_is_known_after_the_pool_has_changed(pool):
    pool.run("sample")
    assert pool.data(pool=TRUTH[4000:]).run("sample", "--again").status == 0
    assert pl.read_csv("to-label-1.csv")["id"].min() >= TRUTH["id"][4000]


def test_runs_at_once_leave_the_sheet_of_their_design(pool):
    with ThreadPoolExecutor(2) as threads:
        ran = threads.map(lambda seed: process("sample", "--seed", seed).returncode, (1, 2))
        assert list(ran) == [0, 0]
    seed = json.loads((pool.path / "signoff-sample.json").read_text())["design"]["seed"]
    assert (
        pl.read_csv("to-label-1.csv", infer_schema=False)["id"].to_list()
        == signoff.sample(config="signoff.toml", seed=seed).ids
    )


def but_for_three(label):
    return lambda sheet: sheet.with_columns(
        label=pl.when(pl.int_range(pl.len()) > 2).then("label").otherwise(label)
    )


@pytest.mark.parametrize(("ignore", "last"), [("", pl.col("label")), ("ignore = [-1]\n", -1)])
def test_the_next_round_waits_for_a_report_on_every_label_of_this_one(pool, ignore, last):
    pool.configure(
        POOL.replace("[sample]", ignore + "[sample]") + "budget = 50\n" + RECALL + "[bounds]\nlooks = 2\n"
    )
    pool.run("sample")
    fill(pool, change=but_for_three(None))
    assert pool.report().status == 3
    assert "lacked 3 labels" in pool.run("sample").out
    assert not (pool.path / "to-label-2.csv").exists()
    fill(pool, change=but_for_three(last))
    assert pool.report().status == 3
    pool.run("sample")
    assert (pool.path / "to-label-2.csv").exists()


@pytest.mark.parametrize("scope", ["recall>=0.7 by site", "recall<=0.2 between site"])
def test_a_group_with_no_positive_is_named(pool, scope):
    def sited(frame):
        return frame.with_columns(site=((pl.col("label") == 0) & (pl.col("id") % 5 == 0)).cast(int) + 7)

    data = {"validation": sited(VALIDATION), "pool": sited(TRUTH).drop("label")}
    draw = signoff.sample(data, CONFIG | {"data": {"id": "id", "groups": ["site"]}, "gate": [scope]})
    assert not draw.can_settle and "is undefined: there are no positive" in dict(draw.lines())["Warning"]


@pytest.mark.parametrize("keeps_csv", [True, False])
def test_a_sheet_saved_as_a_workbook_is_named_until_it_is_saved_as_csv(pool, keeps_csv):
    pool.run("sample")
    sheet = pool.path / "to-label-1.csv"
    blank = sheet.read_bytes()
    sheet.with_suffix(".xlsx").write_bytes(b"PK")
    if not keeps_csv:
        sheet.unlink()
    assert "to-label-1.xlsx: the sheet was saved as a workbook" in pool.report().err
    sheet.write_bytes(blank)
    fill(pool)
    assert pool.report().status == 0


@pytest.mark.parametrize("digits", [5, 6])
def test_ids_that_lost_their_zeros_are_named_even_if_only_some_did(pool, digits):
    numbered = TRUTH.with_columns(id=pl.int_range(pl.len()) + 7000)
    pool.data(pool=numbered.with_columns(pl.col("id").cast(str).str.zfill(digits))).run("sample")
    ids = pl.read_csv("to-label-1.csv", infer_schema=False)["id"].str.strip_prefix("'").cast(int)
    numbered.filter(pl.col("id").is_in(ids.implode())).select("id", "label").write_csv("to-label-1.csv")
    ran = pool.report()
    assert (ran.status, "lost its leading zeros: line " in " ".join(ran.err.split())) == (2, True)


def test_missing_values_do_not_blank_the_numbers_that_the_draw_gives_its_clusters_and_strata():
    truth = TRUTH.with_columns(chat="c" + (pl.col("id") // 2).cast(str))
    validation = VALIDATION.with_columns(chat="v" + (pl.col("id") // 2).cast(str))
    data = {"id": "id", "cluster": "chat", "max_cluster": 2}
    plain, with_codes = (
        judged(CONFIG | {"data": data | more}, validation, truth)[1]
        for more in ({}, {"missing_values": list(range(2, 400))})
    )
    assert with_codes.measures == plain.measures


@pytest.mark.parametrize("missing", ["drop", "random"])
def test_the_report_chooses_the_policy_of_the_draw_where_validation_labels_are_missing(missing):
    is_blank = (pl.col("id") % 9 == 0) if missing == "drop" else (pl.col("id") % 2 == 0)
    validation = VALIDATION.with_columns(label=pl.when(~is_blank).then("label"))
    config = {"data": {"id": "id", "missing": missing}, "gate": ["recall>=0.6"]}
    if missing == "random":
        config |= {"costs": {"false_negative": 9}, "constraint": [{"measure": "flag_rate", "max": 0.35}]}
    assert judged(config, validation)[1].evidence == "held-out"


def test_the_validation_rows_of_a_draw_may_be_in_two_files(pool):
    pool.data(scores=VALIDATION.drop("label"), truth=VALIDATION.select("id", "label").reverse())
    pool.configure(
        POOL.replace('"validation.csv"', '{ scores = "scores.csv", labels = "truth.csv" }') + RECALL
    )
    assert pool.run("sample").status == 0
    fill(pool)
    assert state(pool.report()) == (0, "prespecified", "pass")


@pytest.mark.parametrize("seed", [None, "1", 1.5, True])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(signoff.SignoffError, match="Give a whole number"):
        judged(seed=seed)
