# Whether to move ~/.conda off a small home, and leave a link.
move_conda: false

# Where it goes. Give each user a folder of their own: in a common one, one user's cache breaks the next one's.
conda_home: "{{ personal_work ~ '/.conda' if personal_work else '' }}"
