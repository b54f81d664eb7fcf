# What shows only once a personal env's changes are merged with the shared description.
- name: Check the description
  assert:
    that: env_wanted.path is truthy and env_clones | rejectattr('repo') | list == []
    fail_msg: "The env's description needs {{ 'a repo for each clone' if env_wanted.path else 'a path, or the variable team_work' }}."
    quiet: true

- name: Look at the env in use
  stat: {path: "{{ env_wanted.path | regex_replace('/+$', '') }}", get_checksum: false}
  register: env_in_use

- name: Check that the env's name can be a link
  assert:
    that: not env_in_use.stat.exists or env_in_use.stat.islnk or env_replace_folder | bool
    fail_msg: >-
      {{ env_wanted.path }} is a real folder, and jobs may be running from it. When none is, run again with
      -e env_replace_folder=true, which moves it aside once the new env has passed its checks.
    quiet: true

- name: Resolve the env's full path
  command:
    argv: [sh, -c, 'case $1 in /*) printf %s "$1" ;; *) printf %s "$HOME/${1#\~/}" ;; esac', sh, "{{ env_wanted.path }}"]
    expand_argument_vars: false
  register: env_spelt
  changed_when: false
  check_mode: false
  vars: {provision_former_name: Find where that is}

- name: Look up the clones' commits
  git: {repo: "{{ item.repo }}", version: "{{ item.version }}", clone: false}
  loop: "{{ env_clones }}"
  loop_control: {label: "{{ item.name }}"}
  register: env_commits
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}

- name: Find the lists of packages, and those that they include
  set_fact:
    env_lists: "{{ env_paths[1:] | package_lists(env_paths[0]) }}"
  vars:
    env_paths: >-
      {% set found = [] %}{% for path in [env_wanted.conda.file | default('')] + env_wanted.requirements %}{%
         set _ = found.append(path if not path or path is abs else lookup('first_found', path, subfolder='files')) %}{%
         endfor %}{{ found }}

- name: Compute the version from all inputs
  set_fact:
    env_path: "{{ env_spelt.stdout | regex_replace('/+$', '') }}"
    env_described: "{{ ([env_inner, env_files, env_commits.results | map(attribute='after') | list] | to_json(sort_keys=true) | hash('sha1'))[:8] }}"
  vars:
    provision_former_name: Name this version after all that goes into it
    env_inner: "{{ env_given | dict2items | rejectattr('key', 'in', env_outer_keys) | items2dict }}"
    env_files: >-
      {{ query('file', *(env_wanted.requirements + env_clones | map(attribute='patches') | flatten
                         + [env_wanted.conda.file | default('')] | select | list + env_lists.included))
         + (env_lists.files | list if env_lists.share_a_name else []) }}

- name: Read the lock
  env_lock:
    path: "{{ env_path }}"
    version: "{{ env_described }}"
    revision: "{{ env_revision }}"
    upgrade: "{{ env_upgrade }}"
    keep: "{{ env_wanted.lock }}"
    follow_edits: "{{ not env_is_shared | bool }}"
  register: env_locked

- name: Note the version
  set_fact: {env_version: "{{ env_locked.version }}"}

- name: Look for this version
  stat: {path: "{{ item }}", get_checksum: false}
  loop: ["{{ env_version_prefix }}", "{{ env_own_work }}/built", "{{ env_work }}/published"]
  register: env_found

# A finished version may be in use, and is never touched again.
- name: Note whether it is built
  set_fact:
    env_is_built: "{{ env_found.results[0].stat.exists and env_found.results[1].stat.exists }}"
    env_published: "{{ env_found.results[2].stat.lnk_target | default('') }}"

- import_tasks: drift.yml
