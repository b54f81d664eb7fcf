# These edit a cron_file. tests/schedules/test_cron.py holds a real crontab to the same laws.
makes a file that cron will read:
  task: {name: tidy, job: ~/bin/tidy é, minute: 30, hour: 2, cron_file: $HOME/jobs, user: me}
  umask: 0007
  after: {jobs: "#Ansible: tidy\n30 2 * * * me ~/bin/tidy é\n"}
  result: {jobs: [tidy], envs: [], cron_file: $HOME/jobs}
changes a job in place:
  before: {jobs: "#Ansible: a\n1 * * * * me a\n# mine\n2 * * * * me b"}
  task: {name: a, job: "c\n", special_time: daily, disabled: true, cron_file: $HOME/jobs, user: me}
  after: {jobs: "#Ansible: a\n#@daily me c\n# mine\n2 * * * * me b\n"}
takes over the same line without a name:
  before: {jobs: "1 * * * * me a\n"}
  task: {name: a, job: a, minute: 1, cron_file: $HOME/jobs, user: me}
  after: {jobs: "#Ansible: a\n1 * * * * me a\n"}
leaves the same line under another name:
  before: {jobs: "#Ansible: b\n1 * * * * me a\n"}
  task: {name: a, job: a, minute: 1, cron_file: $HOME/jobs, user: me}
  after: {jobs: "#Ansible: b\n1 * * * * me a\n#Ansible: a\n1 * * * * me a\n"}
a marker whose job is gone costs no other line:
  before: {jobs: "#Ansible: a\n#Ansible: b\n1 * * * * me b\n"}
  task: {name: a, state: absent, cron_file: $HOME/jobs}
  after: {jobs: "#Ansible: b\n1 * * * * me b\n"}
removes the file with its last job:
  before: {jobs: "#Ansible: a\n1 * * * * me a\n"}
  task: {name: a, state: absent, cron_file: $HOME/jobs}
  after: {jobs: null}
removing from no file makes none:
  task: {name: a, state: absent, cron_file: $HOME/jobs}
puts a variable on top:
  before: {jobs: "A=1\n"}
  task: {name: PATH, value: /a b, env: true, cron_file: $HOME/jobs, user: me}
  after: {jobs: "PATH=\"/a b\"\nA=1\n"}
  result: {envs: [PATH, A]}
places a variable, and keeps a backup:
  before: {jobs: "A=1\nB=2\n"}
  task: {name: C, value: "", env: true, insertafter: A, backup: true, cron_file: $HOME/jobs, user: me}
  after: {jobs: "A=1\nC=\"\"\nB=2\n", $BACKUP: {text: "A=1\nB=2\n", mode: "600"}}
names a missing neighbour:
  task: {name: C, value: x, env: true, insertbefore: A, cron_file: $HOME/jobs, user: me}
  error: no variable 'A'
warns of a name that cron ignores:
  task: {name: a, job: a, cron_file: $HOME/a.cron, user: me}
  after: {a.cron: "#Ansible: a\n* * * * * me a\n"}
  warning: cron may ignore
refuses a second line in the job:
  task: {name: a, job: "a\n* * * * * b", cron_file: $HOME/jobs, user: me}
  error: contains a line break
refuses a command in a time:
  task: {name: a, job: a, minute: "* * * * * b", cron_file: $HOME/jobs, user: me}
  error: "minute: expected"
refuses two kinds of time:
  task: {name: a, job: a, hour: 2, special_time: daily, cron_file: $HOME/jobs, user: me}
  error: are mutually exclusive
needs a job:
  task: {name: a, cron_file: $HOME/jobs, user: me}
  error: 'missing required arguments: job'
needs a user for a file:
  task: {name: a, job: a, cron_file: $HOME/jobs}
  error: needs `user`
refuses a time that cron would, in a preview too:
  task: {name: a, job: a, minute: 61, cron_file: $HOME/jobs, user: me}
  error: "bad minute '61': cron takes 0-59, not 61"
does not judge the times of a job that is to go:
  task: {name: a, minute: 61, state: absent, cron_file: $HOME/jobs, user: me}
