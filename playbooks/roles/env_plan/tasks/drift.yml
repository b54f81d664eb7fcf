# Before the checks, since a change by hand is the likeliest reason for them to fail.
- name: Look for changes by hand
  env_drift: {path: "{{ env_path }}"}
  register: env_drifted
  when: env_is_shared | bool or env_is_new

- name: Report the changes by hand
  notice:
    msg: |-
      {{ env_drifted.msg }}
      {% if env_is_new %}The new version is built from the description, and may lack them.
      {%- elif env_accept_drift | bool %}They are accepted once the checks pass.
      {%- else %}To keep them, put them in the description, or run again with -e env_accept_drift=true.{% endif %}
    attention: "{{ not env_is_new and not env_accept_drift | bool }}"
  when: env_drifted.differences | default([]) != []
