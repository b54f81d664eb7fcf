warns:
  task: {msg: "héllo {x}"}
  warning: "héllo {x}"
