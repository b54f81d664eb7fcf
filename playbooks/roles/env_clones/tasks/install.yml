# Downloads and builds are in blocks of their own: only login nodes reach the internet, and they kill builds.
- name: Download
  environment: "{{ env_building }}"
  activate: "{{ env_clone_activation }}"
  block:
    - name: Install what {{ clone.name }} requires
      pip:
        requirements: "{{ clone.requirements }}"
        chdir: "{{ env_source }}"
        prefer: "{{ env_locked.pip }}"
        extra_args: "{{ env_wanted.pip_args }}"
      when: clone.requirements != ''

    - name: Install {{ clone.name }}
      pip:
        name: ["{{ env_source }}{{ env_extras }}"]
        editable: "{{ clone.editable }}"
        prefer: "{{ env_locked.pip }}"
        extra_args: "{{ env_wanted.pip_args }} --verbose --log {{ env_log | quote }}"
      when: not env_is_heavy

    - name: See what {{ clone.name }} is built against
      command:
        argv: "{{ ['python', '-B', '-c', env_abi_script] + env_build.against }}"
        expand_argument_vars: false
      register: env_abi
      changed_when: false
      when: env_is_heavy and not clone.editable

    - name: Look for a wheel of {{ clone.name }} from an earlier build
      stat: {path: "{{ env_wheel_folder }}"}
      register: env_earlier
      when: env_is_heavy and not clone.editable

- name: Build
  when: env_is_heavy
  slurm: "{{ env_wanted.slurm }}"
  environment: "{{ env_building | combine(env_build.variables) }}"
  activate: "{{ env_clone_activation }}"
  vars:
    env_offline: "{{ (['--no-deps', '--no-index', '--no-build-isolation', '--verbose'] + env_build.args) | map('quote') | join(' ') }}"
  block:
    - name: Build {{ clone.name }} in its clone, with the log in {{ env_log }}
      pip: {name: ["{{ env_source }}"], editable: true, extra_args: "{{ env_offline }} --log {{ env_log | quote }}"}
      when: clone.editable

    - name: Build a wheel of {{ clone.name }}, with the log in {{ env_log }}
      shell:
        cmd: |
          part={{ (env_own_work ~ '/wheel') | quote }} log={{ env_log | quote }}
          rm -rf "$part"
          if ! python -m pip wheel {{ env_offline }} --wheel-dir "$part" . >"$log" 2>&1; then
            sed '/error: subprocess-exited-with-error/,$d' "$log" | tail -n 15 >&2
            exit 1
          fi
          mv "$part" {{ env_wheel_folder | quote }}
        chdir: "{{ env_source }}"
        creates: "{{ env_wheel_folder }}"
      when: not clone.editable and not env_earlier.stat.exists

- name: Download what the build needs to run
  when: env_is_heavy
  environment: "{{ env_building }}"
  activate: "{{ env_clone_activation }}"
  block:
    # With a wrong name, the next task would download an unrelated package.
    - name: Find what was built, which is named by `build.package` if it isn't {{ clone.name }}
      shell: >-
        {{ 'python -m pip show --quiet ' ~ env_build.package | quote if clone.editable
           else 'ls ' ~ env_wheel_folder | quote ~ '/*.whl' }}
      register: env_wheel
      changed_when: false

    - name: Install {{ clone.name }} with its dependencies
      pip:
        name: ["{{ env_build.package if clone.editable else env_wheel.stdout or env_wheel_folder }}{{ env_extras }}"]
        prefer: "{{ env_locked.pip }}"
        extra_args: "{{ env_wanted.pip_args }}"
