env_source: "{{ env_own_work }}/src/{{ clone.name }}"
env_commit: "{{ (env_commits.results | selectattr('item.name', '==', clone.name) | first).after }}"
env_patch: "{{ query('file', *clone.patches, rstrip=false) | join }}"
env_extras: "{{ '[' ~ clone.extras | join(',') ~ ']' if clone.extras else '' }}"
env_log: "{{ env_work }}/logs/{{ clone.name }}-{{ env_version }}.log"
env_is_heavy: "{{ clone.build is not false }}"
env_build: >-
  {{ {'variables': {}, 'args': [], 'against': ['torch'], 'package': clone.name}
     | combine(clone.build if clone.build is mapping else {}) }}
env_clone_activation: "{{ env_activation | combine({'modules': env_wanted.modules + clone.modules}) }}"

# A wheel serves every version of the env that has the same source, settings, Python and `against` packages.
env_wheel_folder: >-
  {{ env_work }}/wheels/{{ clone.name }}-{{
     ([env_commit, env_patch, env_build, env_clone_activation.modules, env_wanted.source, env_abi.stdout]
      | to_json(sort_keys=true) | hash('sha1'))[:12] }}

env_abi_script: |
  import glob, os, re, sys, sysconfig
  print(sys.version_info[:2], sysconfig.get_platform())
  def plain(name): return re.sub(r"[-_.]+", "_", name).lower()
  names = [plain(name) for name in sys.argv[1:]]
  for folder in filter(os.path.isdir, sys.path):
      print(*(n for n in sorted(os.listdir(folder)) if n.endswith("-info") and plain(n.split("-")[0]) in names), end="")
  # A package's version doesn't say which CUDA it was built for; conda's record does.
  records = sorted(map(os.path.basename, glob.glob(glob.escape(sys.prefix) + "/conda-meta/*.json")))
  print(*(n for n in records if re.sub("^py", "", plain(n.rsplit("-", 2)[0])) in names or n.startswith("cuda")))
