# Lints, tests and plans a deployment from a fork of kubegraft, and with _MODE=apply carries it out.
# It supplies the variable `project`, and takes the others from terraform.tfvars. A self-managed cluster needs one more
# step, which writes the kubeconfig. shared/kubegraft/deploy/starter/README.md has the triggers and their rights.
# The account that applies must also be in `senders`, for `doctor`.
substitutions:
  _MODE: plan
  _DEPLOYMENT: terraform/examples/gke
  _BUNDLE_FLAGS: ""
  _STATE_BUCKET: ${PROJECT_ID}-terraform-state

steps:
- id: lint
  name: python:3.13
  script: make lint
- id: test
  name: python:3.13
  script: make test
- id: check-rules
  name: python:3.13
  env: ["DEPLOYMENT=${_DEPLOYMENT}"]
  script: make check-rules
- id: bundle
  name: python:3.13
  env: ["DEPLOYMENT=${_DEPLOYMENT}", "BUNDLE_FLAGS=${_BUNDLE_FLAGS}"]
  script: make bundle
- id: plan
  name: python:3.13
  env:
  - BUNDLE=build/bundle
  - DEPLOYMENT=${_DEPLOYMENT}
  - MODE=${_MODE}
  - STATE_BUCKET=${_STATE_BUCKET}
  - TF_VAR_project=${PROJECT_ID}
  # Taking the state's lock is a write, which a pull request's account is not allowed.
  script: |
    case "$MODE" in
      plan) make plan PLAN_FLAGS=-lock=false ;;
      apply) make plan PLAN_FLAGS=-lock-timeout=20m ;;
      *) echo "_MODE is plan or apply, not '$MODE'" >&2; exit 2 ;;
    esac
- id: apply
  name: python:3.13
  env: ["DEPLOYMENT=${_DEPLOYMENT}", "MODE=${_MODE}"]
  script: if [ "$MODE" = apply ]; then make apply; fi
- id: smoke
  name: python:3.13
  env: ["DEPLOYMENT=${_DEPLOYMENT}", "MODE=${_MODE}"]
  script: if [ "$MODE" = apply ]; then make smoke; fi

options:
  dynamicSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
  machineType: E2_HIGHCPU_8
  # The pinned tools are installed into the cache, and the workspace is what lasts from step to step.
  env: [XDG_CACHE_HOME=/workspace/.venv/cache]

timeout: 3600s
