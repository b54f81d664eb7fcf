# Before the checks, since a change by hand is the likeliest reason for them to fail.
- name: Look for changes by hand
  env_drift: {path: "{{ env_path }}"}
  register: env_drifted
  activate: {source: "{{ env_wanted.source }}", modules: "{{ env_wanted.modules }}"}
  when: env_is_shared | bool or env_is_new

- name: Report the changes by hand
  notice:
    msg: |-
      {{ env_drifted.msg }}
      {% if env_is_new %}The new version is built from the description, and may lack the changes by hand.
      {%- elif env_accept_drift | bool %}The changes by hand are accepted once the checks pass.
      {%- else %}To keep the changes by hand, put them in the description, or run again with -e env_accept_drift=true.{% endif %}
    attention: "{{ not env_is_new and not env_accept_drift | bool }}"
  when: env_drifted.differences | default([]) != []
