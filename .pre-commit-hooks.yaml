- id: coretrace
  name: CoreTrace
  description: Fails on the findings that the commit introduces
  entry: coretrace analyze --diff HEAD
  language: system
  types_or: [c, c++]
  pass_filenames: false
- id: coretrace-files
  name: CoreTrace on whole files
  description: Fails on every finding in the units that the files are part of
  entry: coretrace analyze
  language: system
  types_or: [c, c++]
  require_serial: true
