conda_home_entry: "{{ entries['~/.conda'] }}"
conda_home_is_elsewhere: >-
  {{ conda_home_entry.islnk | default(false)
     and found[conda_home].inode | default(-1) != found['~/.conda'].inode | default(-2)
     and conda_home_entry.lnk_target != conda_home }}
