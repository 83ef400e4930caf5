"""TorchEstimator. One fit has two real ranks; the variations train in the driver, which saves starting more."""

import os
import random
from unittest import mock

import horovod.torch as hvd
import torch
from cases import case
from horovod.spark.common.backend import Backend
from horovod.spark.common.store import Store
from horovod.spark.torch import TorchEstimator, TorchModel
from pyspark.ml.linalg import Vectors
from torch import nn
from training.nets.lstm import Classifier


class InTheDriver(Backend):
    def run(self, fn, args=(), kwargs=None, env=None):
        return [fn(*args)]

    def num_processes(self):
        return 1


class Sum(nn.Module):
    """Of a linear function of each input, after ids have been embedded."""

    def __init__(self):
        super().__init__()
        self.ids, self.rest = nn.Embedding(4, 2), nn.Linear(1 + 2 + 3 + 4, 2)

    def forward(self, ids, count, dense, sparse, grid):
        assert grid.shape[1:] == (2, 2)
        rest = torch.cat([count.mean(1, keepdim=True), dense, sparse, grid.flatten(1)], 1)
        return self.ids(ids).sum(1) + self.rest(rest)


def estimator(model, store, rate=0.05, **options):
    defaults = {"feature_cols": ["tokens"], "label_cols": ["label"], "loss": nn.BCELoss(), "verbose": 0}
    defaults |= {} if "num_proc" in options else {"backend": InTheDriver()}
    optimizer = torch.optim.Adam(model.parameters(), rate)
    given = {name: value for name, value in (defaults | options).items() if value is not None}
    return TorchEstimator(model=model, optimizer=optimizer, store=Store.create(store), random_seed=1, **given)


def tokens(spark, count=600):
    """The label says whether the last token but one is small. Nearly all rows are in one partition."""
    draw = random.Random(1)
    rows = [[draw.randrange(20) for _ in range(10)] for _ in range(count)]
    rows = [(row, int(row[-2] < 10)) for row in rows]
    parts = [spark.sparkContext.parallelize(part, 1) for part in (rows[:-3], [], rows[-3:])]
    return spark.createDataFrame(spark.sparkContext.union(parts), "tokens array<int>, label int").cache()


def mixed(spark):
    def row(n):
        numbers = ([n % 4, 1], n % 3, Vectors.dense(n % 2, 1), Vectors.sparse(3, {n % 3: 1}), [[0.5, n % 2], [1, 0]])
        return (
            *numbers[:4],
            [[float(x) for x in line] for line in numbers[4]],
            float(n % 2),
            [n % 2 * 1.0, 1.0],
            n < 9,
        )

    names = ["ids", "count", "dense", "sparse", "grid", "label", "pair", "held_out"]
    return spark.createDataFrame([row(n) for n in range(60)], names).coalesce(1).cache(), names[:5]


def losses(fitted, stage):
    return [epoch[stage]["loss"] for epoch in fitted.getHistory()]


def refusal(df, model, **options):
    try:
        estimator(model, "refused", **options).fit(df)
    except ValueError as error:
        return str(error)


def usual(spark):
    torch.manual_seed(1)
    df = tokens(spark)

    @case
    def refusals():
        odd = df.selectExpr(
            "label", "slice(tokens, 1, label + 4) ragged", "'a' text", "array(1, nullif(label, 1)) gaps"
        )
        image = nn.Sequential(nn.Unflatten(3, (1, -1)), nn.Linear(5, 1))
        return {
            "no loss": refusal(df, Classifier(), loss=None),
            "loss class": refusal(df, Classifier(), loss=nn.BCELoss),
            "no labels": refusal(df, Classifier(), label_cols=None),
            "misspelt": refusal(df, Classifier(), feature_cols=["token"]),
            "other shape": refusal(df, image),
            "wrong size": refusal(df, Classifier(), input_shapes=[[-1, 7]]),
            "bare shape": refusal(df, Classifier(), input_shapes=[-1, 10]),
            "transformed": refusal(df, Classifier(), transformation_fn=dict),
            **{name: refusal(odd, Classifier(), feature_cols=[name]) for name in ("ragged", "text", "gaps")},
            "written": os.path.exists("refused"),
        }

    @case
    def lstm():
        options = {"num_proc": 2, "epochs": 6, "validation": 0.2, "batch_size": 16}
        fitted = estimator(Classifier(), "a store", 0.01, **options).fit(df)
        fitted.write().save("model")
        loaded = TorchModel.load("model")
        rows = loaded.transform(df).collect()
        weights = zip(fitted.getModel().parameters(), loaded.getModel().parameters(), strict=True)
        return {
            "shapes": fitted.getInputShapes(),
            "train": losses(fitted, "train"),
            "validation": losses(fitted, "validation"),
            "accuracy": sum(row.label == round(row.label__output) for row in rows) / len(rows),
            "outputs": [row.label__output for row in rows],
            "by_hand": fitted.getModel()(torch.tensor([row.tokens for row in rows])).flatten().tolist(),
            "rows": len(rows),
            "same_weights": all(torch.equal(*pair) for pair in weights),
            "store": sorted(os.listdir("a store")),
        }

    @case
    def vectors():
        frame, features = mixed(spark)
        options = {"feature_cols": features, "loss": nn.CrossEntropyLoss(), "epochs": 20, "validation": "held_out"}
        fitted = estimator(Sum(), "a store", batch_size=64, **options).fit(frame)
        rows = fitted.transform(frame).collect()
        return {
            "shapes": fitted.getInputShapes(),
            "validation": losses(fitted, "validation"),
            "right": [int(row.label__output.toArray().argmax()) == row.label for row in rows],
        }

    @case
    def other_columns():
        both = df.selectExpr("tokens", "float(label) label", "float(label + 100) far")
        options = {"loss": nn.MSELoss(), "rate": 0.001}
        fits = [
            estimator(nn.Linear(10, 1), "a store", label_cols=[name], **options).fit(both) for name in both.columns[1:]
        ]
        return [losses(fitted, "train")[0] for fitted in fits]

    @case
    def boolean_label():
        fitted = estimator(Classifier(), "store").fit(df.selectExpr("tokens", "label = 1 label"))
        row = fitted.transform(df).first()
        return [row.label__output, fitted.getModel()(torch.tensor([row.tokens])).item()]

    @case
    def unsupported():
        attempts = ["import horovod.spark.keras", "import horovod.spark.lightning", "Store.create('hdfs:///store')"]
        errors = []
        for attempt in attempts:
            try:
                exec(attempt)
            except Exception as error:
                errors.append([type(error).__name__, str(error)])
        return errors

    @case
    def same_second():
        with mock.patch("horovod.spark.torch.estimator.time", time=lambda: 1):
            return [losses(estimator(model, "store").fit(df), "train") for model in [Classifier()] * 2]

    @case
    def minibatch_without_loss():
        def step(model, optimizer, transform, loss_fn, inputs, labels, *rest):
            return loss_fn(model(*inputs), labels, None)

        return refusal(df, nn.Linear(10, 1), loss=None, train_minibatch_fn=step)

    hvd.shutdown()


def rare(spark):
    torch.manual_seed(1)
    frame, features = mixed(spark)
    df = tokens(spark, 100)

    @case
    def compressed():
        options = {"feature_cols": features, "label_cols": ["pair"], "loss": nn.MSELoss(), "epochs": 100}
        fitted = estimator(Sum(), "store", **options).setCompressSparseCols(True).fit(frame)
        return max(abs(row.pair__output.toArray() - row.pair).max() for row in fitted.transform(frame).collect())

    @case
    def saved_estimator():
        estimator(Classifier(), "store", epochs=3).write().save(os.path.abspath("new/estimator"))
        loaded = TorchEstimator.load(os.path.abspath("new/estimator"))
        return losses(loaded.setStore(Store.create("store")).setBackend(InTheDriver()).fit(df), "train")

    @case
    def resumed():
        again = estimator(Classifier(), "store", epochs=5, run_id="resumed")
        return [losses(again.fit(df), "train") for _ in range(2)]

    @case
    def on_parquet():
        df.write.parquet("given/intermediate_train_data")
        fitted = estimator(Classifier(), "given", inmemory_cache_all=True, epochs=2).fit_on_parquet()
        return [fitted.getInputShapes(), fitted.transform(df.limit(0)).columns]

    @case
    def padded():
        def pad(row):
            return row | {"tokens": [*row["tokens"], 0][:5]}

        ragged = df.selectExpr("label", "slice(tokens, 1, label + 4) tokens", "float(0.5) weight")
        options = {"transformation_fn": pad, "input_shapes": [[-1, 5]], "sample_weight_col": "weight", "epochs": 9}
        loss = nn.functional.binary_cross_entropy_with_logits
        return losses(estimator(nn.Linear(5, 1), "store", loss=loss, **options).fit(ragged), "train")

    @case
    def counts_as_floats():
        model = nn.Sequential(nn.Linear(10, 4), nn.GELU(), nn.Linear(4, 1)).double()
        doubles = df.withColumn("label", df.label.cast("double"))
        fitted = estimator(model, "store", loss=nn.MSELoss()).fit(doubles)
        row = fitted.transform(doubles).first()
        return [row.label__output, fitted.getModel()(torch.tensor(row.tokens).double()).item()]

    hvd.shutdown()
