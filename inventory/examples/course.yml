# A university course: teams of four, one job at a time, and GPU nodes that refuse SSH.
# Copy this file into inventory/, put in your own names, and remove sandbox.yml. Then each student runs, on a laptop:
#
#   provision run onboarding.yml --me -k     # -k asks for the password; later runs log in with the key
#   provision run job-scripts.yml --me
#
# A team's one job slot is for its work, so nothing here is scheduled.

clusters:
  course:
    login: [student-cluster.example.org]
    vars:
      team_group: "{{ team }}"
      team_work: /work/courses/vision/{{ team }}
      team_subfolders: [datasets, checkpoints]
      team_folders: {HF_DATASETS_CACHE: datasets, HF_HUB_CACHE: models}   # off the small homes
      team_start_script: ""
      home_links: {team: "{{ team_work }}"}
      slurm_helpers: true
      tmux: true
      node_key: true                        # jobs can `ssh login-node`

      conda_installer: https://conda.example.org/Miniconda3-Linux-x86_64.sh
      conda_envs:
        - name: vision
          channels: [conda-forge]
          packages: [python=3.11]
          pip: [torch==2.5.1, tensorboard==2.18.0]

      laptop_key: ~/.ssh/id_ed25519
      laptop_ssh_alias: course              # then: ssh course
      laptop_forwards: [6006, 5678]         # TensorBoard and the debugger
      laptop_code: ~/vision                 # to ~/vision; again with: provision run onboarding.yml --me -t laptop

      job_profile: course
      job_folder: ~/vision
      job_account: vision
      job_conda_env: vision

# For a whole class, write `users: roster.csv`, with each team as a group whose group_vars file sets `team`.
users:
  student1:
    accounts: [course]                      # the login is the user's name
    vars: {team: team01}
  student2:
    accounts: [course]
    vars: {team: team01}
  student5:
    accounts: [course]
    vars: {team: team02}
