argument_specs:
  main:
    short_description: Read an env's description, and work out which version it stands for.
    description: This is the first step of prod-env.yml and personal-env.yml. env_base, env_clones and env_publish follow it.
    provision: {native: true}
    options:
      prod_env:
        description: The team's shared env.
        type: dict
        options: &keys
          name: {description: The name of the link that people know the env by.}
          path: {description: "That link's path. By default, team_work/conda/NAME.", type: path}
          owner: {description: The user or group that builds it.}
          mirror: {description: Whether a personal env starts from the shared one's description., type: bool}
          source: &list
            description: Scripts to source, for building it and using it.
            type: list
            provision: {or_one: true}
          modules: {<<: *list, description: Modules to load for both.}
          conda:
            description: Makes it a conda env. Without this, it is a venv.
            type: dict
            options:
              packages: {<<: *list, description: The conda packages.}
              channels: {<<: *list, description: The channels that they come from.}
              file: {description: An environment.yml or an explicit list on the controller., type: path}
              executable: {description: The conda or mamba to run., type: path}
              install:
                description: Installs conda first, where there is none.
                type: dict
                provision: {other_keys: true}
                options:
                  prefix: {description: Where it goes., type: path}
                  installer: {description: "The installer's URL, or its path on the target."}
                  checksum: {description: "The installer's checksum, as sha256:HEX."}
          python: {description: The Python that a venv is made from.}
          pip: {<<: *list, description: The pip packages.}
          requirements: {description: Requirements files on the controller., type: list}
          pip_args: {description: More arguments for pip.}
          pip_conf: {description: Settings for the env's own pip.conf., type: dict}
          clones:
            description: Git repositories to install, in order.
            type: list
            elements: dict
            options:
              name:
                description: The name of the clone's folder.
                required: true
                provision: {pattern: "[A-Za-z0-9][A-Za-z0-9_.-]*", expected: "a name of letters, digits, _, . and -", empty: false}
              repo: {description: Its URL or path.}
              version: {description: "A branch, tag or commit."}
              patches: {<<: *list, description: Patch files on the controller.}
              editable: {description: Whether it is installed as editable., type: bool}
              extras: {<<: *list, description: The extras to install with it.}
              requirements: {description: "A file in the clone, which is installed first."}
              modules: {<<: *list, description: "More modules, only for installing it."}
              build:
                description: true or a mapping, for a long build, which runs in a job with no index.
                type: raw
                options:
                  variables: {description: The build's variables., type: dict}
                  args: {<<: *list, description: More arguments for pip.}
                  against: {description: The packages whose versions its wheel depends on., type: list}
                  package: {description: "The package's name, for an editable build."}
          checks: {description: Shell commands that must pass in the env., type: list}
          slurm: {description: The job for each build., type: raw}
          checks_slurm: {description: The job for the checks., type: raw}
          start: {description: "The script to source. If it is empty, none is written.", type: path}
          variables:
            description: What that script also exports.
            type: dict
            provision:
              keys: {format: variable_name}
          pack: {description: Whether to pack the env with mksquashfs too., type: bool}
          revision: {description: "Change it to build afresh, with the newest releases.", type: raw}
          lock: {description: Whether a new version keeps the package versions of the one in use., type: bool}
          on_findings:
            description: What the doctor's findings in a new version do. Only `stop` keeps the link where it is.
            choices: [stop, attention, warn]
      personal_env:
        description: One's own changes to the shared env.
        type: raw
        options: *keys
        provision: {when: env_own is defined}
      env_given:
        description: The description to build, for a playbook of your own. By default, prod_env.
        type: raw
        options: *keys
        provision: {when: env_own is undefined and env_given != prod_env | default(none)}
      env_usual:
        description: The `path` and `start` for a description that names none.
        type: raw
      env_upgrade:
        description: Builds a new version with the newest releases of these packages, or of `all`. Give it with -e, for one run.
        type: list
        provision: {or_one: true}
      env_accept_drift:
        description: Accepts the changes that were made by hand in the env in use. Give it with -e, for one run.
        type: bool
      env_is_shared:
        description: Whether the team gets the env's snapshots, and changes by hand need attention. personal-env.yml sets it to false.
        type: bool
      env_replace_folder:
        description: Whether a real folder at the env's path may be moved aside, to make way for the link. Jobs that run from it break.
        type: bool
