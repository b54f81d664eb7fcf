- name: Check
  slurm: "{{ env_wanted.checks_slurm }}"
  environment: "{{ env_isolation | combine(env_wanted.variables) }}"
  activate: "{{ env_activation }}"
  block:
    - name: Run the checks
      shell: "{{ item }}"
      loop: "{{ env_wanted.checks or ['python -c pass'] }}"
      changed_when: false

- name: Record what was built
  env_baseline: {path: "{{ env_path }}", prefix: "{{ env_version_prefix }}", shared: "{{ env_is_shared }}"}
  when: not env_is_built
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}

- name: Mark this version as built
  copy: {content: "{{ env_version }}\n", dest: "{{ env_own_work }}/built"}

- name: Accept the changes by hand
  env_baseline: {path: "{{ env_path }}", shared: "{{ env_is_shared }}"}
  when: env_accept_drift | bool and not env_is_new
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}

# A preview has nothing to look at, unless the version is built.
- import_tasks: review.yml
  when: env_is_new and (env_is_built or not ansible_check_mode)

- name: Pack
  when: env_wanted.pack | bool
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  block:
    - name: Pack it into one file
      shell:
        cmd: mksquashfs {{ env_version_prefix | quote }} env.part -noappend -no-xattrs -no-progress && mv env.part env.sqsh
        chdir: "{{ env_own_work }}"
        creates: env.sqsh

- when: env_is_new
  block:
    - name: Move the old folder aside
      command:
        argv: [mv, "{{ env_path }}", "{{ env_path }}-before-{{ env_version }}"]
        expand_argument_vars: false
        removes: "{{ env_path }}"
      when: env_in_use.stat.exists and not env_in_use.stat.islnk

    # A preview can't know that the folder has gone.
    - name: Put this version in use
      file: {path: "{{ env_path }}", src: "{{ env_version_prefix | basename }}", state: link, force: true, follow: false}
      when: not (ansible_check_mode and env_in_use.stat.isdir | default(false))

    - name: Record the published version
      file: {path: "{{ env_work }}/published", src: "{{ env_version }}", state: link, follow: false}
      vars: {provision_former_name: Note which version that is}

    - name: Record that the description now stands for the upgraded version
      file: {path: "{{ env_work }}/{{ env_described }}.upgraded", src: "{{ env_version }}", state: link, follow: false}
      when: env_version != env_described

- name: Name the packed file after the env
  file: {path: "{{ env_path }}.sqsh", src: "{{ env_own_work }}/env.sqsh", state: link, force: true, follow: false}
  when: env_wanted.pack | bool

- name: Write the script that starts it
  template: {src: start.sh.j2, dest: "{{ env_wanted.start }}"}
  when: env_wanted.start != ''

# With the same surroundings as in nightly.yml. A snapshot is no change to the env.
- name: Keep a snapshot
  env_record:
    path: "{{ env_path }}"
    checks: "{{ env_wanted.checks }}"
    passed_in: "{{ env_version }}"
    revision: "{{ env_revision }}"
    shared: "{{ env_is_shared }}"
  changed_when: false
  when: not ansible_check_mode
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  environment: "{{ env_wanted.variables }}"
