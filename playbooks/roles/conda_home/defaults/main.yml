move_conda: false
conda_home: "{{ personal_work ~ '/.conda' if personal_work else '' }}"
