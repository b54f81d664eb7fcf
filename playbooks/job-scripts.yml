# Writes an sbatch script with the site's settings, its helpers, and the folders that jobs assume.
# `provision doc job_scripts` lists the variables.
#
#   provision run job-scripts.yml -l new_user
#   provision run job-scripts.yml --me -e 'job_name=evaluate job_folder=~/evaluation'

- name: Job scripts
  hosts: all
  gather_facts: false
  vars: {provision_prune: false}  # each run may be for another script
  roles: [job_scripts]
