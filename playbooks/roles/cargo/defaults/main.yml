# Whether cargo fetches with the git command, which knows the site's proxy and keys.
cargo: false

cargo_home: "{{ ansible_env.CARGO_HOME | default('~/.cargo', true) }}"
