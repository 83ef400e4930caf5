"""TorchEstimator's reader alone, on files of 2,500, 0 and 3 rows."""

import itertools
import os
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from horovod.spark.torch import arrow_datamodule


def write(folder, *parts):
    os.mkdir(folder)
    for number, rows in enumerate(parts):
        pq.write_table(pa.table({"row": pa.array(rows, pa.int64())}), f"{folder}/{number}.parquet", row_group_size=1500)


def module(folder="rows", **options):
    return arrow_datamodule.ArrowDataModule(train_dir=folder, val_dir=folder, schema_fields=["row"], **options)


def rows(batches, count):
    return [row for batch in itertools.islice(batches, count) for row in batch["row"].tolist()]


def shards(size, total=2503, **options):
    steps = -(-total // (100 * size))  # as the trainer counts them
    parts = [module(cur_shard=rank, shard_count=size, val_batch_size=100, **options).val_data() for rank in range(size)]
    first, second = ([rows(part, steps) for part in parts] for _ in range(2))
    assert first == second
    return first


def reader():
    write("rows", range(2500), [], range(2500, 2503))
    write("few", range(2))
    shuffled = module(train_batch_size=2503, inmemory_cache_all=True).train_data()
    read = []

    def counting(piece, *arguments, original=arrow_datamodule.Piece.read):
        for table in original(piece, *arguments):
            read.append(len(table))
            yield table

    with (
        mock.patch.object(arrow_datamodule, "SHUFFLE_BYTES", 800),
        mock.patch.object(arrow_datamodule.Piece, "read", counting),
    ):
        next(module().train_data())
    return {
        "shards": {size: shards(size) for size in (1, 2, 3, 7)},
        "passes": [rows(shuffled, 1), rows(shuffled, 1)],
        "in_order": rows(module(train_batch_size=100, shuffle=False).train_data(), 26),
        "same_seed_same_order": len({tuple(rows(module(random_seed=1).train_data(), 3)) for _ in range(2)}) == 1,
        "rows_read_for_one_batch": sum(read),
        "fewer_rows_than_ranks": shards(3, total=2, folder="few"),
    }
