# Everything here downloads, so it belongs on a login node.
- when: not env_is_built
  block:
    - name: Make the folders to build in
      file: {path: "{{ item }}", state: directory}
      loop: ["{{ env_own_work }}/files", "{{ env_work }}/tmp", "{{ env_work }}/logs", "{{ env_work }}/wheels"]

    - name: Remove the marker of an earlier build
      file: {path: "{{ env_own_work }}/built", state: absent}
      vars: {provision_former_name: Forget that it was built once}

    - name: Send the lists of packages
      copy: {src: "{{ item.value }}", dest: "{{ env_own_work }}/files/{{ item.key | dirname }}/"}
      loop: "{{ env_lists.files | dict2items }}"
      loop_control: {label: "{{ item.key }}"}

- when: not env_is_built
  environment: "{{ env_building }}"
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  block:
    - name: Install conda
      conda_install:
        prefix: "{{ env_wanted.conda.install.prefix }}"
        installer: "{{ env_wanted.conda.install.installer }}"
        checksum: "{{ env_wanted.conda.install.checksum | default(omit) }}"
      when: env_wanted.conda.install is defined
      register: env_conda

    - name: Install the conda packages
      conda_env:
        prefix: "{{ env_version_prefix }}"
        packages: "{{ item.packages | default(omit) }}"
        file: "{{ item.file | default(omit) }}"
        channels: "{{ env_wanted.conda.channels | default([]) }}"
        prefer: "{{ env_locked.conda }}"
        prefer_pip: "{{ env_locked.pip }}"
        executable: "{{ env_wanted.conda.executable | default(env_conda.executable | default(omit)) }}"
      loop: >-
        {{ ([{'file': env_own_work ~ '/files/' ~ env_lists.conda}] if env_lists.conda else [])
           + [{'packages': env_wanted.conda.packages | default([]) + ['pip']}] }}
      loop_control: {label: "{{ item.file | default('packages') | basename }}"}
      when: env_wanted.conda != {}
      # Hard links would share their group, their modes and any edit with the builder's package cache.
      environment: {CONDA_ALWAYS_COPY: "true", MAMBA_ALWAYS_COPY: "true"}

    - name: Make the venv
      venv: {path: "{{ env_version_prefix }}", python: "{{ env_wanted.python }}", system_site_packages: true}
      when: env_wanted.conda == {}

    - name: Write the env's pip.conf
      ini_file: {path: "{{ env_version_prefix }}/pip.conf", section: global, option: "{{ item.key }}", value: "{{ item.value }}"}
      loop: "{{ env_wanted.pip_conf | dict2items }}"
      loop_control: {label: "{{ item.key }}"}
      vars: {provision_former_name: Tell its pip where to look}

- when: not env_is_built
  environment: "{{ env_building }}"
  activate: "{{ env_activation }}"
  block:
    - name: Install the pip packages
      pip: {name: "{{ env_wanted.pip }}", prefer: "{{ env_locked.pip }}", extra_args: "{{ env_wanted.pip_args }}"}
      when: env_wanted.pip != []

    - name: Install the requirements
      pip: {requirements: "{{ env_own_work }}/files/{{ item }}", prefer: "{{ env_locked.pip }}", extra_args: "{{ env_wanted.pip_args }}"}
      loop: "{{ env_lists.requirements }}"
