"""Reduces one step's gradients, for DistributedOptimizer and DistributedGradientTape.

reducer.py   what they call; runs a step's collectives eagerly or in the function that is being traced
protocol.py  what a rank sends for each gradient, given the census
buckets.py   which gradients travel together
census.py    what the ranks tell each other in every step, alongside the gradients
missing.py   gradients that are None on this rank, and that other ranks may have
channel.py   the collectives themselves, and their names
replicas.py  the replica guard, and gradients that a tape has summed already
"""
