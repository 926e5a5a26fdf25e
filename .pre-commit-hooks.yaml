# Specs depend on one another and on row files, so each hook takes the whole folder. Nothing that is fresh is
# compiled again.
- id: entc-compile
  name: entc compile
  description: Check and prove the specs, and write the generated code.
  entry: entc compile
  language: python
  pass_filenames: false
  always_run: true

- id: entc-check
  name: entc compile --check
  description: Check and prove the specs, and fail if the committed generated code is stale.
  entry: entc compile --check
  language: python
  pass_filenames: false
  always_run: true
