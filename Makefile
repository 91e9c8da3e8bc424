PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
FUNCTIONS := $(notdir $(wildcard functions/*))

# What `make plan` deploys. It passes BUNDLE_FLAGS to `kubegraft bundle`, and PLAN_FLAGS to `terraform plan`.
# The Terraform root, and the files or folders of rules.
DEPLOYMENT ?= terraform/examples/gke
RULES ?= $(DEPLOYMENT)/rules
# To roll back to a bundle that you kept, run `make plan apply BUNDLE=FOLDER`, and give `make smoke` its RULES.
BUNDLE ?= build/bundle
# The state lives under this prefix in STATE_BUCKET, which has no default.
STATE_PREFIX ?= kubegraft
PLAN := $(CURDIR)/build/deployment.tfplan

# A link to the pinned Terraform, tflint and providers, which live in the user's cache.
TOOLS := $(CURDIR)/.venv/terraform
TERRAFORM := CHECKPOINT_DISABLE=1 "$(TOOLS)/bin/terraform"
INIT := init -upgrade -input=false -plugin-dir="$(TOOLS)/plugins"

.PHONY: setup tools test test-python test-terraform lint lint-python lint-terraform demo bench soak
.PHONY: requirements check-rules bundle plan apply smoke

# Developing

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements/dev.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --constraint requirements/dev.txt uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements/dev.txt --editable .
	$(BIN)/python -m compileall -q shared
	touch $@

tools: setup
	prefix=$$($(BIN)/python -c 'from kubegraft.local.toolchain import TERRAFORM; print(TERRAFORM.install())') \
	  && ln -sfn "$$prefix" "$(TOOLS)"

test: test-python test-terraform

test-python: setup
	NO_GCE_CHECK=true $(BIN)/pytest -q --numprocesses=2 --dist=loadfile

test-terraform: tools
	$(TERRAFORM) -chdir=terraform $(INIT) >/dev/null
	$(TERRAFORM) -chdir=terraform test

lint: lint-python lint-terraform

lint-python: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each root is validated apart from its own .terraform, which may be bound to remote state.
lint-terraform: tools
	$(TERRAFORM) fmt -check -diff -recursive terraform
	for root in terraform terraform/examples/*; do \
	  export TF_DATA_DIR="$(CURDIR)/build/validate/$$root"; \
	  $(TERRAFORM) -chdir=$$root $(INIT) -backend=false >/dev/null && $(TERRAFORM) -chdir=$$root validate || exit; \
	done
	cd terraform && "$(TOOLS)/bin/tflint" --recursive --config="$(CURDIR)/terraform/.tflint.hcl"

demo: setup
	NO_GCE_CHECK=true $(BIN)/kubegraft demo

bench: setup
	NO_GCE_CHECK=true $(BIN)/python -m benchmarks

soak: setup
	NO_GCE_CHECK=true $(BIN)/python -m benchmarks.soak

# The functions are held to dev.txt, so what is deployed is what was tested. UPGRADE=--upgrade moves every pin.
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
COMPILE_FUNCTION := $(COMPILE) --constraints requirements/dev.txt --excludes requirements/cli-only.txt

requirements: setup
	$(COMPILE) $(UPGRADE) --extra all --group dev --output-file requirements/dev.txt
	for name in $(FUNCTIONS); do \
	  $(COMPILE_FUNCTION) --extra $$name --output-file functions/$$name/requirements.txt || exit; \
	done
	$(COMPILE_FUNCTION) --extra mutate --extra cluster --output-file functions/mutate/requirements-lookups.txt
	for extra in vault aws registries; do \
	  $(COMPILE_FUNCTION) --extra $$extra --output-file requirements/$$extra.txt || exit; \
	done

# Deploying

check-rules: setup
	$(BIN)/kubegraft check $(RULES)

bundle: setup
	$(BIN)/kubegraft bundle $(addprefix --rules ,$(RULES)) --out "$(BUNDLE)" $(BUNDLE_FLAGS)

# A BUNDLE that is named is deployed as it is, which is how to roll back.
plan: tools $(if $(filter file,$(origin BUNDLE)),bundle)
	@test -n "$(STATE_BUCKET)" || { echo "Set STATE_BUCKET to the bucket that holds Terraform's state." >&2; exit 2; }
	mkdir -p build
	$(TERRAFORM) -chdir="$(DEPLOYMENT)" $(INIT) -backend-config="bucket=$(STATE_BUCKET)" -backend-config="prefix=$(STATE_PREFIX)"
	$(TERRAFORM) -chdir="$(DEPLOYMENT)" plan -input=false -var "bundle=$(abspath $(BUNDLE))" -out="$(PLAN)" $(PLAN_FLAGS)

apply: tools
	$(TERRAFORM) -chdir="$(DEPLOYMENT)" apply -input=false -lock-timeout=20m "$(PLAN)"

# An output that the deployment lacks is left empty. Without gke_endpoint, the current context is checked.
OUTPUT = $$($(TERRAFORM) -chdir="$(DEPLOYMENT)" output -raw $(1) 2>/dev/null)

smoke: tools
	$(TERRAFORM) -chdir="$(DEPLOYMENT)" output
	KUBEGRAFT_URL=$(call OUTPUT,enqueue_url) KUBEGRAFT_GKE_ENDPOINT=$(call OUTPUT,gke_endpoint) \
	  $(BIN)/kubegraft doctor $(addprefix --rules ,$(RULES))
