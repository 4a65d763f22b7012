# Previews a Helm release in a pull request, and deploys exactly what was approved.
# The runner has helm, kubectl, this plugin, gh and a kubeconfig. The environment "production" has required reviewers.
name: release
on: pull_request
env:
  RELEASE: shop
  CHART: chart
  NAMESPACE: prod
jobs:
  preview:
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        run: |
          helm template "$RELEASE" "$CHART" -n "$NAMESPACE" --is-upgrade --dry-run=server --no-hooks > release.yaml
          kubectl instance plan -n "$NAMESPACE" -f release.yaml -o json > plan.json
          kubectl instance plan -n "$NAMESPACE" -f release.yaml -o markdown --fail-on volume-deletion,outage > plan.md
      - name: Comment
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.number }}
        run: |
          mine='.[] | select(.user.type == "Bot" and (.body | contains("<!-- kubectl-instance plan -->"))) | .id'
          id=$(gh api "$ISSUES/$NUMBER/comments" --paginate --jq "$mine" | tail -n 1)
          if [ -n "$id" ]; then
            gh api -X PATCH "$ISSUES/comments/$id" -F body=@plan.md
          else
            gh api -X POST "$ISSUES/$NUMBER/comments" -F body=@plan.md
          fi
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}
  deploy:
    needs: preview
    runs-on: self-hosted
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - name: Check, upgrade and follow
        run: |
          helm template "$RELEASE" "$CHART" -n "$NAMESPACE" --is-upgrade --dry-run=server --no-hooks > release.yaml
          kubectl instance plan -n "$NAMESPACE" -f release.yaml --expect plan.json
          helm upgrade --install --reset-values "$RELEASE" "$CHART" -n "$NAMESPACE"
          kubectl instance rollout status --expect plan.json --timeout 30m
