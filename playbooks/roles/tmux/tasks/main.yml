- name: Set tmux's options
  blockinfile:
    path: "{{ tmux_file }}"
    create: true
    mode: go-w
    insertbefore: BOF
    marker: "# {mark} provision"
    block: "{{ lookup('template', 'tmux.conf.j2') }}"
