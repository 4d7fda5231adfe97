- id: orch-review
  name: orch review
  description: Reviews the staged change with a coding agent. Needs orch on PATH.
  entry: orch review --staged
  language: system
  pass_filenames: false
  # Without this, a commit that only deletes files would not be reviewed.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
