- name: Look for changes by hand in this version
  env_drift: {path: "{{ env_path }}", prefix: "{{ env_version_prefix }}"}
  register: env_old_drift
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  when: env_is_built and env_is_shared | bool

- name: Report the changes by hand in this version
  notice: {msg: "{{ env_old_drift.msg }}", attention: true}
  when: env_old_drift.differences | default([]) != []

- name: Compare it with the version in use
  env_diff: {old: "{{ env_path }}", new: "{{ env_version_prefix }}"}
  register: env_changes
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  failed_when: false  # what is in use may be no env, or gone
  when: env_in_use.stat.exists

- name: Show what this version changes
  debug:
    msg: "{{ env_changes.differences | package_diff if env_changes.differences is defined else env_changes.msg }}"
  when: env_in_use.stat.exists

- name: Examine this version
  env_doctor: {prefix: "{{ env_version_prefix }}"}
  register: env_examined
  environment: "{{ env_isolation | combine(env_wanted.variables) }}"
  activate: "{{ env_activation }}"

- name: Show the doctor's findings
  debug: {msg: "{{ env_examined.findings | doctor_findings }}"}

- name: Stop for the findings
  fail:
    msg: |-
      {{ env_path }} was not switched to {{ env_version_prefix }}, because of these findings:
      {{ env_examined.findings | doctor_findings }}
      Change the description, or set `on_findings: attention` in it to publish this version as it is.
  when: env_examined.findings != [] and env_wanted.on_findings == 'stop'

- name: Warn of the findings
  notice:
    msg: |-
      {% for finding in env_examined.findings %}
      {{ env_version_prefix }} goes into use, although {{ finding.cause }}
      {% endfor %}
      With `on_findings: stop` in the description, a finding keeps the link where it is.
    attention: "{{ env_wanted.on_findings == 'attention' }}"
  when: env_examined.findings != []
