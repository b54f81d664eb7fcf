- name: Look for the folder of schedules
  stat: {path: "{{ leaving_schedules }}", follow: true}
  register: leaving_schedules_folder

- name: List the schedules
  find: {paths: ["{{ leaving_schedules }}"], file_type: directory}
  register: leaving_schedules_found
  when: leaving_schedules_folder.stat.exists

- name: Remove the schedules
  schedule: {name: "{{ item }}", state: absent}
  loop: "{{ leaving_schedules_found.files | default([]) | map(attribute='path') | map('basename') | sort }}"
