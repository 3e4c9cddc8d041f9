"""The two jobs of an export, fitting and scoring, each as a graph of models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import Plan, Select, ref
from sqlenc.compiling import Compiler
from sqlenc.dbt import checks
from sqlenc.dbt.fields import fitted_fields, output_fields
from sqlenc.dbt.nodes import FIT, NOW, OUTPUT, Field, Node
from sqlenc.printing import training_description


@dataclass(frozen=True)
class Increment:
    """How an incremental output tells which rows it already has."""

    key: tuple[str, ...]  # quoted; the id comes first
    fitted_at: str  # the quoted column that names the fit that encoded a row


@dataclass(frozen=True)
class Job:
    name: Literal["fit", "score"]
    nodes: tuple[Node, ...]
    increment: Increment | None = None


def fitting(compiler: Compiler, *, stamped: bool) -> Job:
    """The fitted tables and the training rows. A `stamped` fit also records when it ran."""
    plan = compiler.fit("table")
    assert plan.result
    description = training_description(compiler.spec)
    if not (compiler.spec.training.scheme == "in_sample" and compiler.spec.supervised):
        description += " Train on this table."
    nodes = _steps(compiler, plan)
    nodes.append(Node(OUTPUT, "output", description, plan.result, output_fields(compiler, plan, training=True)))
    if stamped:
        select = Select.parse(compiler.dialect.sql.models.stamp(ref(NOW)))
        fields = (Field("fitted_at", "When the dbt run that fitted the tables started, as text."),)
        fitted = tuple(step.name for step in plan.fitted)
        nodes.append(Node(FIT, "fitted", "Which fit the fitted tables are from.", select, fields, after=fitted))
    return Job("fit", (*_guarded(nodes, checks.training_checks(compiler, plan)), *checks.audit(compiler, plan)))


def scoring(compiler: Compiler, max_unseen: float, *, incremental: bool) -> Job:
    plan, increment = compiler.score(), None
    assert plan.result
    fields = output_fields(compiler, plan, training=False)
    if incremental:
        d = compiler.dialect
        name = d.fold(Namer(field.name for field in fields).claim("fitted_at"))
        fields += (Field(name, "Which fit encoded the row: the time at which its dbt run started.", quoted=True),)
        increment = Increment(checks.row_key(compiler, plan), d.quote(name))
    output = Node(OUTPUT, "output", "New rows, encoded from the fitted tables. No label is read.", plan.result, fields)
    guards = checks.scoring_checks(compiler, plan, max_unseen, incremental=incremental)
    nodes = _guarded([*_steps(compiler, plan), output], guards)
    return Job("score", (*nodes, *checks.audit(compiler, plan, incremental=incremental)), increment)


def _steps(compiler: Compiler, plan: Plan) -> list[Node]:
    return [
        Node(
            step.name,
            "fitted" if step.is_fitted else "scratch",
            step.description,
            step.select,
            fitted_fields(compiler, step) if step.is_fitted else (),
            step.indexed,
        )
        for step in plan.steps
    ]


def _guarded(nodes: Sequence[Node], guards: Sequence[Node]) -> list[Node]:
    """The guards, and the nodes made to wait for their tests: `dbt build` skips whatever follows a failed test.

    `nodes` each come after those they need. An edge is added only where no other already leads to the guard.
    """
    nodes = list(nodes)
    for guard in (each for each in guards if each.role == "checks"):
        before, behind = set(guard.needs), {guard.name}
        for node in reversed([*nodes, *guards]):
            before.update(node.needs if node.name in before else ())
        for place, node in enumerate(nodes):
            if node.name not in before:
                if behind.isdisjoint(node.needs):
                    nodes[place] = replace(node, after=(*node.after, guard.name))
                behind.add(node.name)
    return [*guards, *nodes]
