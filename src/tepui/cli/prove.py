"""`tepui prove`."""

from __future__ import annotations

from collections import Counter

import click

from tepui.cli import options
from tepui.cli.output import say
from tepui.wording import count


@click.command()
@click.argument("rules", required=False)
@click.option(
    "--effort", type=click.FloatRange(0.01, 1000), default=1.0, help="Multiply the work that Z3 may do."
)
@click.option("-v", "--verbose", is_flag=True, help="List every rule, not just the sampled and wrong ones.")
@options.jobs
def command(rules: str | None, effort: float, verbose: bool, jobs: int | None) -> None:
    """Prove the built-in rewrite rules, or those in the file RULES.

    Each is proved at every bit size; an inexact one for real numbers. A wrong one gets a counterexample.

    \b
    Example:
      tepui prove examples/my_rules.py
    """
    from tepui.verify.prove.proof import KINDS, SAMPLED, WRONG
    from tepui.verify.prove.suite import built_in_rules, prove_all, rules_in

    counts: Counter[str] = Counter()
    for proof in prove_all(built_in_rules() if rules is None else rules_in(rules), jobs, effort):
        counts[proof.kind] += 1
        if verbose or proof.kind in (SAMPLED, WRONG):
            say(str(proof))
    total = counts.total()
    shown = (total - counts[SAMPLED] - counts[WRONG]) / total
    kinds = ", ".join(f"{counts[kind]} {kind}" for kind in KINDS)
    click.echo(f"{count(total, 'rule')}: {kinds} ({shown:.1%} proved or exhausted)")
    if counts[WRONG]:
        raise click.exceptions.Exit(1)
