# List the recipes
default:
    @just --list

# Run the tests that need no engine
test *filter:
    cargo test {{ filter }}

# Run every test, on a real engine
test-all *filter:
    tests/engine/run cargo test {{ filter }} -- --include-ignored

# Check formats and lints
lint:
    .ci/lint

# Format all code, then lint it
fmt:
    .ci/lint --fix

# Run what CI runs
ci:
    .ci/run

# Run the benchmark, or the scenarios that match
bench *filter:
    tests/engine/run cargo bench --bench launch -- {{ filter }}

# Open a shell on the test engine, to try ramekin by hand
try:
    tests/engine/run "${SHELL:-sh}"

# Install ramekin from this checkout
install:
    cargo install --locked --path .
