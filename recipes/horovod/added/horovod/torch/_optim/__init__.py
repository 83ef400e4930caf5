"""What DistributedOptimizer returns. Its contract:

1. A backward pass adds a rank's own gradients to `.grad`. A *round* replaces what the ranks have added by its
   reduction. A rank that added nothing, or has joined, counts as zeros; what no rank used stays None.
2. A round ends every `backward_passes_per_step`-th backward(). If gradients are still a rank's own after that,
   step(), synchronize() and GradScaler hold one. Every rank that has not joined must come to each round.
3. A result is never reduced again: later passes add to it. step() uses it up, so a step with no backward pass on any
   rank takes what `.grad` holds for each rank's own.
4. A script may clear gradients at any time. It may change them once they are reduced, alike on every rank.
5. join() hands in the gradients that a rank has accumulated. It leaves every rank with the weights, gradients and
   optimizer state of the ranks that went on longest.
6. Anything else stops every rank: different optimizers, numbers of steps or learning rates, a change to gradients that
   are still a rank's own, or weights that differ by more than rounding.

Each module uses only those after it:

    wrapper    the optimizer's methods                    rounds     how the ranks meet
    joining    what join() does to optimizers             guard      whether they still train one model
    adasum     op=Adasum, which combines steps            transfers  gradients on their way
    reducer    passes, steps, and when a round is due     settings   DistributedOptimizer's arguments
    exchange   a round's report and its reduction         internals  PyTorch's private names

What is done for each parameter in each step is in ../gradients.h.
"""
