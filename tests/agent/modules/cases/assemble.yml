joins the parts, each on lines of its own:
  before: {p/2: b, p/1: a, p/.h: x, p/sub/c: x, p/3: {link: "1"}}
  task: {src: ~/p, dest: ~/f, delimiter: "#", ignore_hidden: true, mode: "600"}
  after: {f: {text: "a\n#\nb\n#\na", mode: "600"}}
leaves out its own result:
  before: {p/a: "a\n"}
  task: {src: ~/p, dest: ~/p/all}
  after: {p/all: "a\n"}
takes parts from the controller:
  task: {src: tree, dest: ~/f, remote_src: false, regexp: a$}
  after: {f: "a\na\n"}
needs the folder:
  task: {src: ~/p, dest: ~/f}
  error: does not exist
