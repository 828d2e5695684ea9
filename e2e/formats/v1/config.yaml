schema_version: 1
files:
  input: [shapes.cpp, stale.c]
  exclude: "*.c"
build:
  flags: [-std=c++17]
analysis:
  invoke: [coretrace-rules]
  fail_on: warning
rules:
  disable: [unchecked-null-result]
output:
  format: json
runtime:
  jobs: 1
server:
  port: 0
tools:
  cppcheck:
    timeout_s: 60
stack_analyzer:
  stack_limit: 65536
