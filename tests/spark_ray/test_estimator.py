"""TorchEstimator on real Spark; project/estimator_cases.py has the models and the data."""

import pytest

REFUSALS = {
    "no loss": ["needs loss", "loss=torch.nn.MSELoss()"],
    "loss class": ["loss must be a function or an instance"],
    "no labels": ["needs label_cols", "label_cols=['label']"],
    "misspelt": ["no column 'token'", "tokens, label"],
    "other shape": ["input_shapes=[[-1, 10]], but the model fails", "input_shapes=[[-1, 1, 28, 28]]"],
    "wrong size": ["[-1, 7] doesn't fit", "input_shapes=[[-1, 10]]"],
    "bare shape": ["one shape for each of feature_cols", "input_shapes=[[-1, 10]]"],
    "transformed": ["don't settle input_shapes", "input_shapes=[[-1, 10]]"],
    "ragged": ["'ragged': its rows hold from 4 to 5 values", "input_shapes=[[-1, 5]]"],
    "text": ["'text' is of type string", "input_shapes="],
    "gaps": ["'gaps' holds nulls"],
}


def outcome(session, name):
    assert "Traceback" not in str(session[name]), session[name]
    return session[name]


@pytest.mark.parametrize("mistake", REFUSALS)
def test_a_mistake_is_named_before_any_data_is_written(spark, mistake):
    refusals = outcome(spark, "refusals")
    assert all(words in refusals[mistake] for words in REFUSALS[mistake]), refusals[mistake]
    assert not refusals["written"]


def test_an_lstm_learns_from_token_ids_on_two_ranks_then_is_saved_loaded_and_applied(spark):
    seen = outcome(spark, "lstm")
    assert seen["shapes"] == [[-1, 10]]
    assert seen["train"][-1] < seen["train"][0] / 2
    assert seen["validation"][-1] < seen["validation"][0] / 2
    assert (seen["rows"], seen["same_weights"]) == (600, True)
    assert seen["accuracy"] > 0.95
    assert seen["store"] == ["intermediate_train_data.0", "intermediate_val_data.0", "runs"]


def test_the_output_is_what_the_model_computed_whatever_the_labels_type(spark):
    seen = outcome(spark, "lstm")
    assert seen["outputs"] == pytest.approx(seen["by_hand"], abs=1e-5)
    on_spark, by_hand = outcome(spark, "boolean_label")
    assert on_spark == pytest.approx(by_hand, abs=1e-5)


def test_what_cannot_work_says_so_and_names_what_does(spark):
    *estimators, hdfs = outcome(spark, "unsupported")
    assert [(kind, "horovod.spark.run" in text) for kind, text in estimators] == [("ImportError", True)] * 2
    assert (hdfs[0], "folder" in hdfs[1]) == ("NotImplementedError", True)


def test_arrays_vectors_and_class_labels_in_a_store_that_held_other_data(spark):
    seen = outcome(spark, "vectors")
    assert seen["shapes"] == [[-1, 2], [-1, 1], [-1, 2], [-1, 3], [-1, 2, 2]]
    assert seen["validation"][-1] < seen["validation"][0] / 2  # although there is less than one batch of rows
    assert seen["right"] == [True] * 60


def test_a_second_fit_trains_on_its_own_columns(spark):
    near, far = outcome(spark, "other_columns")
    assert far > 10 * near


def test_a_training_step_that_calls_a_missing_loss_names_it(spark):
    assert "needs loss" in outcome(spark, "minibatch_without_loss")


@pytest.mark.parametrize("size", ["1", "2", "3", "7"])
def test_uneven_files_give_equal_shards_that_cover_every_row(spark, size):
    shards = outcome(spark, "reader")["shards"][size]
    assert {len(shard) for shard in shards} == {-(-2503 // int(size))}
    assert {row for shard in shards for row in shard} == set(range(2503))


def test_the_reader_shuffles_streams_and_repeats(spark):
    seen = outcome(spark, "reader")
    first, second = seen["passes"]
    assert sorted(first) == sorted(second) == list(range(2503))
    assert sorted(first) != first != second
    assert seen["in_order"] == [*range(2503), *range(97)]
    assert seen["same_seed_same_order"]
    assert 0 < seen["rows_read_for_one_batch"] < 2503
    assert seen["fewer_rows_than_ranks"] == [[0], [0], [1]]


@pytest.mark.matrix
def test_variations(rare_spark):
    assert outcome(rare_spark, "compressed") < 0.1
    assert len(outcome(rare_spark, "saved_estimator")) == 3
    first, second = outcome(rare_spark, "resumed")
    assert second[0] < first[2]  # a fresh start would repeat first[0]
    assert second[-1] < first[-1] / 2
    assert outcome(rare_spark, "on_parquet") == [[[-1, 10]], ["tokens", "label", "label__output"]]
    padded = outcome(rare_spark, "padded")
    assert padded[-1] < padded[0]
    on_spark, by_hand = outcome(rare_spark, "counts_as_floats")
    assert on_spark == pytest.approx(by_hand)


def test_a_fit_does_not_resume_another_of_the_same_second(spark):
    first, second = outcome(spark, "same_second")
    assert second == pytest.approx(first)
