- name: Write ~/.pdshrc
  blockinfile:
    path: ~/.pdshrc
    create: true
    mode: go-w
    marker: "# {mark} provision"
    block: "{{ lookup('template', 'pdshrc.j2') }}"
