# Twenty tasks, none with a module of provision's own. They need neither root nor a network.
- hosts: all
  gather_facts: false
  tasks:
    - json_setting: {path: ~/.editor/settings.json, name: theme, value: dark}
    - json_setting: {path: ~/.editor/settings.json, name: rulers, value: [80, 120]}
    - json_setting: {path: ~/shared/project.json, name: title, value: Greeter}

    - source_tree: {path: src}
    - ansible.posix.patch: {src: spelling.patch, dest: ~/src/greeting.in}
    - community.general.make: {chdir: ~/src, target: greeting}
    - community.general.make: {chdir: ~/src, target: loud}

    - ansible.posix.acl: {path: ~/shared, etype: user, entity: nobody, permissions: rx, state: present}
    - ansible.posix.acl: {path: ~/shared, etype: user, entity: nobody, permissions: rx, state: present, default: true}
    - ansible.posix.acl: {path: ~/shared/project.json, etype: user, entity: nobody, permissions: rw, state: present}
    - ansible.posix.acl: {path: ~/shared}
      register: access

    - community.general.filesize: {path: ~/shared/reserve, size: 4KiB}
    - community.general.xattr: {path: ~/shared/reserve, key: purpose, value: reserve}
    - community.general.git_config_info: {scope: system}
    - community.general.read_csv: {path: /etc/passwd, delimiter: ":", fieldnames: [name, x, uid, gid, about, home, shell]}
      register: accounts

    # What is in this folder differs from run to run, so only names and modes are compared.
    - json_setting: {path: ~/unsteady/about.json, name: key, value: id_deploy}
    - community.crypto.openssh_keypair: {path: ~/unsteady/id_deploy, type: ed25519}
    - community.general.archive: {path: ~/src, dest: ~/unsteady/src.tar.gz}
    - ansible.builtin.mount_facts: {fstypes: [proc]}
    - ansible.builtin.package_facts: {manager: apt}
