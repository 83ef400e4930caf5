"""From what the ranks recorded to verdicts. Plain functions, with no ReFrame in them."""
