answers:
  task: {}
  result: {ping: pong}
answers in any script:
  task: {data: "héllo ✓"}
  result: {ping: "héllo ✓"}
crashes on request:
  task: {data: crash}
  error: boom
