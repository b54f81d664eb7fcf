argument_specs:
  main:
    short_description: Write an sbatch script with the site's settings, its helpers, and the folders that jobs need.
    provision: {native: true}
    options:
      job_profile:
        description: "The kind of site: plain, efa, uenv or course. The role's vars/main.yml has the settings of each."
        choices: "{{ job_profiles | list }}"
        provision: {empty: false}
      job_folder:
        description: The project's folder.
        type: path
        provision: {format: full_path, empty: false}
      job_name:
        description: The script is NAME.sbatch, and its settings are in NAME.env.sh.
        provision: {pattern: '\w[\w.-]*', expected: "a name of letters, digits, _, . and -", empty: false}
      job_account:
        description: The Slurm account. If it is empty, Slurm chooses.
        type: list
        provision: &one_line {or_one: true, pattern: '[^\r\n]*', expected: one line of text}
      job_partition:
        description: The partition, or a list of them. If it is empty, Slurm chooses.
        type: list
        provision: *one_line
      job_options:
        description: "sbatch's long options, over the profile's, such as {nodes: 4, exclusive: true}. false drops one."
        type: dict
        provision:
          keys:
            pattern: "[a-z][a-z0-9-]+"
            expected: a long option of sbatch without the leading dashes, such as cpus-per-task
          values: {<<: *one_line, type: list, elements: str}
      job_exports:
        description: "Variables, over the profile's, such as {NCCL_DEBUG: INFO}. Values stay text, but for a leading ~/. A null drops one."
        type: dict
        provision:
          keys: {format: variable_name}
      job_command:
        description: The shell command that each task runs if sbatch is given none. By default the profile's, which is a quick check.
      job_venv:
        description: A venv that the job activates.
        type: path
        provision: {format: full_path, excludes: job_conda_env}
      job_conda_env:
        description: A conda env that the job activates, by its name or its path.
        provision: {pattern: '[^/]*|(/|~/)(?!.*[$][{A-Za-z_]).*', expected: "a name, or a full path without a $VAR"}
      job_conda_prefix:
        description: The conda installation that activates it.
        type: path
        provision: {format: full_path, empty: false, when: job_conda_env}
      job_setup:
        description: A personal script that the job reads last. It is made if it is missing, and never changed.
        type: path
        provision: {format: full_path, empty: false}
      job_workers:
        description: The worker processes of a task, which share its cores through OMP_NUM_THREADS in the uenv profile.
        type: int
        provision: {pattern: "[1-9][0-9]*", expected: "a whole number, 1 or more", empty: false}
      job_subfolders:
        description: Folders to make in job_folder, besides tmp and hostfiles, which the script itself uses.
        type: list
        elements: str
        provision: {empty: false}
