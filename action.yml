name: orch review
description: Reviews a pull request with a coding agent and posts one review, without running its code.
branding:
  icon: check-circle
  color: gray-dark

inputs:
  agent:
    description: "The agent that reviews: claude, codex or gemini."
    default: claude
  api-key:
    description: The key for that agent's vendor.
    required: true
  model:
    description: The model to ask for. The default is the agent's own.
    default: ""
  pull-request:
    description: The number of the pull request. The default is the one that the event is about.
    default: ${{ github.event.pull_request.number || github.event.issue.number }}
  fail-on:
    description: "What fails the step: changes, warning or never. A review that could not be completed always does."
    default: changes
  github-token:
    description: A token that can read the repository and write to its pull requests.
    default: ${{ github.token }}

outputs:
  record:
    description: The path of a file with the review as JSON.
    value: ${{ steps.review.outputs.record }}

# No step starts in the workspace, which may hold the pull request's files, and only the last is
# given a secret.
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        hash=$(find Cargo.* crates -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "hash=$hash" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/orch-tools/bin
        key: orch-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        RUSTUP_TOOLCHAIN: "1.95"
      run: |
        rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
        cargo install --locked --path crates/orch-cli --root "$RUNNER_TEMP/orch-tools"
    - shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        cp tests/real/agents/package.json tests/real/agents/package-lock.json "$RUNNER_TEMP/orch-tools"
        npm ci --prefix "$RUNNER_TEMP/orch-tools" --no-audit --no-fund
    - id: review
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        GH_TOKEN: ${{ inputs.github-token }}
      run: PATH="$RUNNER_TEMP/orch-tools/bin:$RUNNER_TEMP/orch-tools/node_modules/.bin:$PATH" scripts/action-review
