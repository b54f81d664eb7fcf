# For the sandbox, the laptop is a folder in it. The target edits that itself, so that not even a journal lands outside.
laptop_home: "{{ provision_sandbox ~ '/laptop' if provision_sandbox is defined else lookup('env', 'HOME') }}"
laptop_editor: "{{ inventory_hostname if provision_sandbox is defined else 'localhost' }}"

laptop_key_path: "{{ laptop_home ~ laptop_key[1:] if laptop_key is match('~/') else laptop_key }}"
laptop_public_key: "{{ laptop_key_path | regex_replace('[.]pub$', '') }}.pub"
laptop_code_path: "{{ laptop_home ~ laptop_code[1:] if laptop_code is match('~/') else laptop_code }}"
laptop_marker: "# {mark} provision: {{ laptop_ssh_alias }}"

laptop_is_wanted: "{{ laptop_key is truthy or laptop_ssh_alias is truthy or laptop_code is truthy }}"
laptop_obstacle: >-
  {{ 'this run goes through ' ~ provision_via ~ "'s account" if provision_via | default(ansible_user | default('')) != ansible_user | default('')
     else 'this run is for several people' if not run_is_for_one_person
     else 'provision is running on the cluster itself'
       if laptop_home == ansible_user_dir and lookup('pipe', 'uname -n') == ansible_nodename
     else '' }}
