# `exports` are text. `computed` values are shell code, which runs in the job.
job_profiles:
  plain: {}

  # Cloud nodes with eight GPUs on Amazon's Elastic Fabric Adapter.
  efa:
    options: {ntasks-per-node: 8, gres: "gpu:8", hint: nomultithread, exclusive: true}
    exports:
      NCCL_DEBUG: WARN
      NCCL_TREE_THRESHOLD: 0
      NCCL_PROTO: simple
      NCCL_IBEXT_DISABLE: 1
      NCCL_SOCKET_IFNAME: ^docker0,lo
      FI_PROVIDER: efa
      FI_EFA_FORK_SAFE: 1
      FI_EFA_USE_DEVICE_RDMA: 1
      FI_EFA_ENABLE_SHM_TRANSFER: 0
      FI_EFA_TX_MIN_CREDITS: 64
      OMPI_MCA_btl: ^openib
      OMPI_MCA_mtl_base_verbose: 1
      PYTHONFAULTHANDLER: 1
      MASTER_PORT: 12802

  # A read-only software stack with a venv on top, on Lustre.
  uenv:
    options: {ntasks-per-node: 4}
    exports:
      MPICH_GPU_SUPPORT_ENABLED: 0  # beside NCCL, it can deadlock
    computed:
      OMP_NUM_THREADS: "$((${SLURM_CPUS_PER_TASK:-1} > {{ job_workers }} ? ${SLURM_CPUS_PER_TASK:-1} / {{ job_workers }} : 1))"
      TRITON_HOME: /dev/shm/jit-$UID-$SLURM_JOB_ID
      TORCHINDUCTOR_CACHE_DIR: /dev/shm/jit-$UID-$SLURM_JOB_ID/inductor
      CUDA_CACHE_PATH: /dev/shm/jit-$UID-$SLURM_JOB_ID/cuda

  # A course's share of a cluster: two CPUs and one GPU.
  course:
    options: {cpus-per-task: 2, gpus: 1}
    command: python -c 'import torch; print("CUDA is available:", torch.cuda.is_available())'

job_chosen: "{{ job_profiles[job_profile] }}"
job_script: "{{ job_folder }}/{{ job_name }}.sbatch"
job_settings_file: "{{ job_folder }}/{{ job_name }}.env.sh"
job_marker: "# {mark} provision: options"

job_all_options: >-
  {{ {'job-name': job_name, 'account': job_account, 'partition': job_partition, 'nodes': 1, 'ntasks-per-node': 1,
      'time': '1:00:00', 'output': '%x_%j.out'} | combine(job_chosen.options | default({}), job_options) }}
job_all_exports: "{{ {'MASTER_PORT': 29500} | combine(job_chosen.exports | default({}), job_exports) }}"
job_default_command: >-
  {{ job_command or job_chosen.command | default('echo "rank $RANK of $WORLD_SIZE on $SLURMD_NODENAME"') }}
