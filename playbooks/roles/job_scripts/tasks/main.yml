# Making the folders above it could put a local folder in the place of storage that isn't mounted.
- name: Look for the folder above the project
  stat: {path: "{{ job_folder | regex_replace('(.)/+$', '\\\\1') | dirname or '~' }}", follow: true}
  register: job_parent

- name: Look for an earlier script
  command:
    argv: [grep, -qxF, "{{ job_marker | replace('{mark}', 'BEGIN') }}", "{{ job_script }}"]
    removes: "{{ job_script }}"
  register: job_earlier
  changed_when: false
  failed_when: false
  check_mode: false

- name: Check the job folder and the script's name
  assert:
    that: job_parent.stat.isdir | default(false) and job_earlier.rc == 0
    fail_msg: >-
      {{ job_script ~ ' is a script of your own, and was left as it is: choose another job_name.' if job_earlier.rc else
         'There is no folder above ' ~ job_folder ~ ': make it, have its storage mounted, or correct job_folder.' }}
    quiet: true
  vars: {provision_former_name: Check the place}

# Jobs run what is here as this account, so a team's umask must not let others write it.
- name: Make the project's folder
  file: {path: "{{ job_folder }}", state: directory}
  umask: "0027"

- name: Make the folders that jobs need
  file: {path: "{{ job_folder }}/{{ item }}", state: directory}
  loop: "{{ (['tmp', 'hostfiles'] + job_subfolders) | unique | list }}"
  vars: {provision_former_name: Make the folders that jobs assume}

- name: Write the hostfile and first-node helpers
  copy:
    dest: "{{ job_folder }}/slurm-helpers.sh"
    content: |
      # Written by provision, which overwrites edits. Any bash job script can source this.

      {{ lookup('template', 'slurm-helpers.sh.j2') | trim }}
  umask: "0027"

- name: Write the job's settings
  template: {src: job.env.sh.j2, dest: "{{ job_settings_file }}"}
  umask: "0027"

- name: Start the personal set-up script
  copy:
    dest: "{{ job_setup }}"
    content: |
      # Yours to edit: load modules, activate an env, set variables. Jobs read this last, and stop if it fails.
    force: false
  umask: "0077"  # people keep tokens in it

- name: Start the job script
  template: {src: script.sbatch.j2, dest: "{{ job_script }}", force: false}
  umask: "0027"

- name: Set the script's options
  blockinfile:
    path: "{{ job_script }}"
    marker: "{{ job_marker }}"
    block: "{{ lookup('template', 'options.j2') }}"
