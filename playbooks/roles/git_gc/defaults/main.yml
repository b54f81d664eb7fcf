# How many levels below each of clone_folders to look for clones.
git_gc_depth: 3

# Also drop old unreachable objects. That can break a clone which borrows objects from another.
git_gc_prune: false
