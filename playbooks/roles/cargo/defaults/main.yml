cargo: false
cargo_home: "{{ ansible_env.CARGO_HOME | default('~/.cargo', true) }}"
