"""The rule prover. It needs the `prove` extra, Z3."""
