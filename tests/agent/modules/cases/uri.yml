# ../scenarios has the cases that need a server.
sends nothing once its work is there:
  before: {f: x}
  task: {url: "http://127.0.0.1/", creates: ~/f}
  result: {stdout: "skipped, since '$HOME/f' exists"}
keeps the old file if no one answers:
  before: {f: x}
  task: {url: "http://localhost/", unix_socket: ~/no, dest: ~/f}
  skips: true
  error: Status code was -1
  result: {status: -1}
needs a format for data:
  task: {url: "http://127.0.0.1/", body: {a: 1}}
  error: needs a body_format
