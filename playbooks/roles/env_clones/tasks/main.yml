# Each version has clones of its own, so an editable install in the env in use never changes under a job.
- when: not env_is_built
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  block:
    - name: Clone
      git: {repo: "{{ clone.repo }}", dest: "{{ env_source }}", version: "{{ clone.version }}"}
      loop: "{{ env_clones }}"
      loop_control: {loop_var: clone, label: "{{ clone.name }}"}
      register: env_cloned

    - name: Check that no branch moved meanwhile
      assert:
        that: env_cloned.results[index].after | default(env_commit) is match(env_commit)
        fail_msg: "{{ clone.name }} got a new commit just now; run again."
        quiet: true
      loop: "{{ env_clones }}"
      loop_control: {loop_var: clone, index_var: index, label: "{{ clone.name }}"}

    - name: Patch
      shell:
        cmd: "git apply --verbose && : > .git/provision-patched"
        stdin: "{{ env_patch }}"
        stdin_add_newline: false
        chdir: "{{ env_source }}"
        creates: .git/provision-patched
      loop: "{{ env_clones | selectattr('patches') | list }}"
      loop_control: {loop_var: clone, label: "{{ clone.name }}"}

- name: Install the clones, in order
  include_tasks: install.yml
  loop: "{{ env_clones }}"
  loop_control: {loop_var: clone, label: "{{ clone.name }}"}
  when: not env_is_built
