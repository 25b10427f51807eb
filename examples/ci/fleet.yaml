# GitHub Actions, for .github/workflows of a repository with a folder named fleet.
# It needs a runner that has slipway and gh and reaches the server, the variable
# SLIPWAY_SERVER, and the secrets SLIPWAY_PLAN_TOKEN (made with --plan-only) and
# SLIPWAY_TOKEN. Require that a branch is up to date before it is merged, so that
# what was planned is what is merged.
name: fleet
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
    branches: [main]
    paths: ["fleet/**"]

permissions: {contents: read, pull-requests: write}
concurrency: fleet-${{ github.event.number }}

env:
  SLIPWAY_SERVER: ${{ vars.SLIPWAY_SERVER }}
  GH_TOKEN: ${{ github.token }}
  GH_REPO: ${{ github.repository }}
  NUMBER: ${{ github.event.number }}
  COMMIT: ${{ github.event.pull_request.head.sha }}

jobs:
  plan:
    if: github.event.action != 'closed'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Plan, and post the plan
        env:
          SLIPWAY_TOKEN: ${{ secrets.SLIPWAY_PLAN_TOKEN }}
          TITLE: ${{ github.event.pull_request.title }}
        run: |
          echo "<!-- slipway $COMMIT -->" > plan.md
          status=0
          slipway plan -f fleet --source git --prune -o markdown -m "#$NUMBER $TITLE" >> plan.md 2> errors || status=$?
          cat errors >&2
          if [ $status != 0 ]; then { echo; echo "The plan has errors:"; echo; head -n 50 errors | sed 's/^/    /'; } >> plan.md; fi
          gh pr comment "$NUMBER" --body-file plan.md
          exit $status

  apply:
    if: github.event.pull_request.merged
    runs-on: self-hosted
    steps:
      - name: Start the plan that was posted for the merged commit
        env:
          SLIPWAY_TOKEN: ${{ secrets.SLIPWAY_TOKEN }}
        run: |
          gh pr view "$NUMBER" --json comments --jq '[.comments[]
            | select(.author.login == "github-actions" and (.body | startswith("<!-- slipway " + env.COMMIT)))] | last | .body' > plan.md
          if grep -q '^### No changes' plan.md; then exit 0; fi
          plan=$(tail -n 3 plan.md | sed -n 's/^Start exactly this plan with .slipway apply --plan \([0-9a-f]*\)..$/\1/p')
          status=0
          slipway apply --plan "${plan:?no plan was posted for this commit}" --wait || status=$?
          if [ $status = 3 ]; then echo "::notice::Plan $plan waits for: slipway approve $plan"; exit 0; fi
          exit $status
