"""The split and the folds, for groups and for frequency tables."""

import math

import pytest
from pytest import approx

from logreg_pure import InputError, evaluate_table, fit_table
from logreg_pure.utils.errors import Option

from .samples import FILES, generate_classification

TABLE = {"dose": [0, 0, 1, 1, 2, 2], "ill": [1, 0] * 3, "n": [100, 2900, 600, 2400, 900, 2000]}


def fit_frequencies(table=TABLE, **options):
    return fit_table(table, "ill", weights="n", **options)


def expand_counts(counts):
    """Return `TABLE` with one row for each observation."""
    return {
        name: [cell for cell, count in zip(TABLE[name], counts) for _ in range(count)]
        for name in ("dose", "ill")
    }


def test_frequency_table_gives_the_model_and_metrics_of_its_observations():
    result = fit_frequencies()
    train = result.training_subset
    test = result.test_subset
    assert list(map(sum, zip(train.counts, test.counts))) == TABLE["n"]
    assert test.count_classes() == {0: 7300 / 4, 1: 1600 / 4}
    plan = fit_table(expand_counts(train.counts), "ill", test_size=0).plan
    assert result.plan.coef[0] == approx(plan.coef[0], rel=1e-9)
    assert result.plan.coef[0] == approx([1.06], abs=0.1)
    assert (result.plan.rows, fit_frequencies(refit=True).plan.rows) == (6675, 8900)
    expected = evaluate_table(plan, expand_counts(test.counts))
    assert result.evaluation.confusion == expected.confusion
    assert result.evaluation.log_loss == approx(expected.log_loss, rel=1e-9)


def test_each_observation_is_tested_in_exactly_one_fold():
    result = fit_frequencies(cv=7, threshold="f1")
    training_counts = result.training_subset.counts
    folds = list(result.training_subset.iter_folds(7, 0))
    losses = []
    predictions = []
    for train, test in folds:
        assert list(map(sum, zip(train.counts, test.counts))) == training_counts
        assert test.size in (953, 954)
        assert test.count_classes()[1] in (171, 172)
        plan = fit_table(expand_counts(train.counts), "ill", test_size=0).plan
        losses.append(evaluate_table(plan, expand_counts(test.counts)).log_loss)
        probabilities = [row[1] for row in plan.predict_proba([[dose] for dose in TABLE["dose"]])]
        predictions += zip(probabilities, TABLE["ill"], test.counts)
    assert list(map(sum, zip(*(test.counts for _, test in folds)))) == training_counts
    assert result.candidates[0][1].log_losses == approx(losses, rel=1e-9)

    f1_scores = []
    for threshold, _, _ in predictions:
        positives = [(ill, count) for value, ill, count in predictions if value >= threshold]
        true_positive_count = sum(ill * count for ill, count in positives)
        f1_scores.append(2 * true_positive_count / (1200 + sum(count for _, count in positives)))
    assert result.choice.threshold_score == approx(max(f1_scores), rel=1e-12)


def test_very_large_counts_are_split_in_constant_time():
    table = TABLE | {"n": [count * 10**11 for count in TABLE["n"]]}
    plan = fit_frequencies(table, C="auto", threshold="youden").plan
    assert plan.coef[0] == approx(fit_frequencies(C=math.inf, test_size=0).plan.coef[0], rel=1e-3)


def test_row_with_a_large_count_is_neither_a_rare_class_nor_an_outlier():
    doses = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 10**6, 10**6, 1]
    assert fit_frequencies({"dose": doses, "ill": [0, 1] * 8 + [2], "n": [50] * 17}).notes == []


@pytest.mark.parametrize("options", [{}, {"test_size": 0, "cv": 3}])
def test_whole_number_weights_need_a_stated_meaning_to_be_split(options):
    with pytest.raises(InputError) as caught:
        fit_table(FILES / "frequency_split.csv", "y", weights="n", **options)
    assert Option("counts", "n") in caught.value.options
    assert Option("sampling_weights", "n") in caught.value.options


@pytest.mark.parametrize("count", [1.5, 2.0**53])
def test_counts_that_cannot_be_divided_are_rejected(count):
    with pytest.raises(InputError) as caught:
        fit_table(TABLE | {"n": [count, *TABLE["n"][1:]]}, "ill", counts="n")
    assert caught.value.options == [Option("sampling_weights", "n")]


def test_counts_are_divided_between_training_and_test():
    result = fit_table(FILES / "frequency_split.csv", "y", counts="n")
    assert result.evaluation.roc_auc == approx(0.92, abs=0.02)
    assert set(result.train_rows) & set(result.test_rows)


@pytest.mark.parametrize(("keyword", "factor"), [("sampling_weights", 1), ("weights", 0.5)])
def test_other_weights_keep_rows_whole(keyword, factor):
    columns = generate_classification(40)
    columns["w"] = [factor * weight for weight in columns["w"]]
    result = fit_table(columns, "y", **{keyword: "w"})
    assert result.test_rows == fit_table(columns, "y", drop=["w"]).test_rows


@pytest.mark.parametrize("options", [{}, {"counts": "w"}, {"weights": "w"}])
@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_on_one_side_of_the_split_and_of_every_fold(seed, options):
    groups = [f"p{row % 23}" for row in range(120)]
    columns = generate_classification(120) | {"patient": groups}
    result = fit_table(columns, "y", groups="patient", cv=4, seed=seed, **options)
    assert not any(feature.startswith("patient") for feature in result.plan.features)
    assert len(result.test_rows) == approx(30, abs=6)
    folds = list(result.training_subset.iter_folds(4, seed))
    for train, test in [(result.training_subset, result.test_subset), *folds]:
        assert {groups[row] for row in train.rows}.isdisjoint(groups[row] for row in test.rows)
    assert sorted(row for _, test in folds for row in test.rows) == result.train_rows


def test_groups_remove_the_optimism_of_repeated_subjects():
    """Each subject has a unique `device` and a constant label, which no model can generalize."""
    subjects = [row // 8 for row in range(320)]
    columns = {
        "subject": subjects,
        "device": [f"device {subject}" for subject in subjects],
        "y": [subject % 2 for subject in subjects],
    }
    options = {"features": ["device"], "cv": 3}
    ungrouped = fit_table(columns, "y", **options)
    grouped = fit_table(columns, "y", groups="subject", **options)
    assert (ungrouped.evaluation.roc_auc, grouped.evaluation.roc_auc) == (1, 0.5)
    assert ungrouped.candidates[0][1].log_loss < 0.5
    assert grouped.candidates[0][1].log_loss >= math.log(2) - 1e-9


def test_default_fold_count_does_not_exceed_the_group_count():
    columns = generate_classification(90) | {"site": ["a", "b", "c"] * 30}
    assert fit_table(columns, "y", groups="site", C="auto", test_size=0).choice.folds == 3
