- name: Pack git clones
  git_gc:
    path: "{{ item }}"
    depth: "{{ git_gc_depth }}"
    prune: "{{ git_gc_prune }}"
    status_dir: "{{ areas_status_dir | default(omit, true) }}"
  loop: "{{ areas.gc }}"
