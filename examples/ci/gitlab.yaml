# Previews a Helm release in a merge request, and deploys exactly what was approved.
# The runner has helm, kubectl, this plugin, glab, jq and a kubeconfig. GITLAB_TOKEN may write notes.
variables:
  RELEASE: shop
  CHART: chart
  NAMESPACE: prod

preview:
  rules: [{if: $CI_MERGE_REQUEST_IID}]
  script:
    - helm template "$RELEASE" "$CHART" -n "$NAMESPACE" --is-upgrade --dry-run=server --no-hooks > release.yaml
    - kubectl instance plan -n "$NAMESPACE" -f release.yaml -o json > plan.json
    - kubectl instance plan -n "$NAMESPACE" -f release.yaml -o markdown --fail-on volume-deletion,outage > plan.md
  after_script:
    - |
      notes="projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      id=$(glab api "$notes" --paginate | jq '.[] | select(.body | contains("<!-- kubectl-instance plan -->")) | .id' | tail -n 1)
      if [ -n "$id" ]; then
        glab api -X PUT "$notes/$id" -F body=@plan.md
      else
        glab api -X POST "$notes" -F body=@plan.md
      fi
  artifacts: {paths: [plan.json]}

deploy:
  needs: [preview]
  rules: [{if: $CI_MERGE_REQUEST_IID, when: manual}]
  environment: production
  script:
    - helm template "$RELEASE" "$CHART" -n "$NAMESPACE" --is-upgrade --dry-run=server --no-hooks > release.yaml
    - kubectl instance plan -n "$NAMESPACE" -f release.yaml --expect plan.json
    - helm upgrade --install --reset-values "$RELEASE" "$CHART" -n "$NAMESPACE"
    - kubectl instance rollout status --expect plan.json --timeout 30m
