PYTHON ?= python3
BIN := .venv/bin
picture = $(BIN)/netprobe map --from tests/recordings/$(1)@kube-router.json.gz --out reports/latest --fail-on never \
	&& cp reports/latest/topology.png docs/images/$(2).png

.PHONY: demo example pictures test test-lab test-compatibility lint bench campaign goldpinger

demo: .venv/installed
	@$(BIN)/python -m lab demo

example: .venv/installed
	@$(BIN)/python -m lab demo --out reports/example
	cp reports/example/snapshot.json netprobe/cli/demo-snapshot.json

pictures: .venv/installed
	$(call picture,store-alone-healthy,shop-healthy)
	$(call picture,store-alone-peer-misspelt,shop-broken)

# Many tests wait on real sockets, so three at a time keep two cores busy.
test: lint
	$(BIN)/pytest -m "not lab" --numprocesses 3 --dist worksteal $(PYTEST_FLAGS)
	$(BIN)/pytest tests/lab -m quick $(PYTEST_FLAGS)

test-lab: .venv/installed
	$(BIN)/pytest tests/lab $(PYTEST_FLAGS)

test-compatibility: .venv/installed
	$(BIN)/pytest tests/compatibility $(PYTEST_FLAGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

BENCHMARKS ?= start_up probe_cost socket_cost large_cluster large_manifests many_agents localisation soak time_to_answer agent_cost watching
bench: .venv/installed
	@set -e; for name in $(BENCHMARKS); do echo; echo "## $$name"; $(BIN)/python -m benchmarks.$$name; done

goldpinger: .venv/installed
	$(BIN)/python -m benchmarks.goldpinger

campaign: .venv/installed
	$(BIN)/python -m benchmarks.campaign $(CAMPAIGN_FLAGS)

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "netprobe needs Python 3.11 or later: make PYTHON=...")'
	@echo "Installing netprobe and its development tools into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
