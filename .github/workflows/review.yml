# Reviews each pull request with the action as it is on the base branch. It runs once the
# repository has the variable ORCH_AGENT and the secret ORCH_API_KEY.
name: Review

on:
  pull_request_target:
    types: [opened, reopened, synchronize, ready_for_review]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    if: vars.ORCH_AGENT != '' && !github.event.pull_request.draft
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          agent: ${{ vars.ORCH_AGENT }}
          api-key: ${{ secrets.ORCH_API_KEY }}
