env_blank:
  name: ""
  owner: ""
  mirror: true
  path: ""
  start: ""
  revision: 0
  source: []
  modules: []
  conda: {}
  python: python3
  pip: []
  pip_args: ""
  pip_conf: {}
  requirements: []
  clones: []
  variables: {}
  checks: []
  pack: false
  slurm: "{{ provision_slurm is defined }}"
  checks_slurm: false
  lock: true
  on_findings: "{{ 'attention' if env_is_shared | bool else 'warn' }}"
env_blank_clone:
  name: ""
  repo: ""
  version: HEAD
  patches: []
  editable: true
  extras: []
  requirements: ""
  modules: []
  build: false

# The keys that don't decide what is in the env.
env_outer_keys: [name, owner, mirror, path, start, variables, checks, pack, slurm, checks_slurm, lock, on_findings]

env_wanted: "{{ env_blank | combine(env_usual, env_given) }}"

# A later clone of the same name changes the earlier, so a mirror can name another branch.
env_clones: >-
  {% set found = {} %}{% for clone in env_wanted.clones %}{%
     set _ = found.update({clone.name: found.get(clone.name, env_blank_clone) | combine(clone)}) %}{% endfor
  %}{{ found.values() | list }}

env_revision: "{{ '0' if env_wanted.revision == 0 else env_wanted.revision | to_json(sort_keys=true) | hash('sha1') }}"

# Only for a new version does the link move: one that `env promote` put in place stays until the description changes.
env_is_new: "{{ env_published != env_version or not env_is_built or not env_in_use.stat.islnk | default(false) }}"

env_version_prefix: "{{ env_path }}-{{ env_version }}"
env_work: "{{ env_path }}.build"
env_own_work: "{{ env_work }}/{{ env_version }}"
env_activation: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}", env: "{{ env_version_prefix }}"}

# The builder's personal packages must not count as the env's. A venv keeps the PYTHONPATH of its stack.
env_isolation: "{{ {'PYTHONNOUSERSITE': '1'} | combine({'PYTHONPATH': ''} if env_wanted.conda else {}) }}"
env_building: "{{ env_isolation | combine({'TMPDIR': env_work ~ '/tmp'}) }}"
