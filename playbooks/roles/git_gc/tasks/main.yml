- name: Pack git clones
  git_gc:
    path: "{{ item }}"
    depth: "{{ git_gc_depth }}"
    prune: "{{ git_gc_prune }}"
  loop: "{{ areas.gc }}"
