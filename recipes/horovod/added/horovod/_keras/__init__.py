"""What horovod.keras and horovod.tensorflow.keras share. Each file imports only from those above it.

The optimizer
    options.py, accumulator.py, exchange.py   what happens to gradients between the backward pass and the update
    mixins.py, copies.py                      the distributed class, and what it starts from
Callbacks
    learning_rate.py, callbacks.py, elastic.py
fit and evaluate
    versions.py    all of Keras's private names that they need
    ranks.py       who takes part, and how they tell each other things
    lockstep.py    gives all ranks the same number of steps
    metrics.py     the metrics of one process that saw all the data
    writers.py     one writer for each file
    replicas.py    keeps the ranks' models equal, or stops
    fitting.py     the loops
Entry
    hooks.py       every method of Keras's that Horovod wraps for the whole process
    api.py         the functions behind the public names
"""
