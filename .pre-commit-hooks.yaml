- id: vocabaudit
  name: vocabaudit
  description: Find strings that a model takes for structure
  entry: vocabaudit scan --require-model
  language: python
  types: [text]
  require_serial: true
- id: vocabaudit-fix
  name: vocabaudit fix
  description: Respell string literals so that they hold no marker
  entry: vocabaudit fix --only-own
  language: python
  types: [text]
  require_serial: true
- id: vocabaudit-protect
  name: vocabaudit protect
  description: Keep an agent's deny rules up to date
  entry: vocabaudit protect
  language: python
  pass_filenames: false
  always_run: true
- id: vocabaudit-verify
  name: vocabaudit verify
  description: Check whether the edit damaged a marker
  entry: vocabaudit verify
  language: python
  pass_filenames: false
  always_run: true
