"""The target's side of Slurm: holding a job for the `slurm` keyword, and reaching the nodes of one."""
