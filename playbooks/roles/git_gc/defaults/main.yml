git_gc_depth: 3
git_gc_prune: false
