"""Under expanding by time: whether new rows reach into a model's past, and what the first training rows lack."""

from sqlenc.analysis.survey import check_times
from sqlenc.compiler.expressions import Expr, Text, d, sql
from sqlenc.compiler.facts import Facts
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.compiler.timeline import is_own_time
from sqlenc.compiling import Compiler
from sqlenc.encoders.target import TargetMean
from sqlenc.engines.base import log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import listed
from sqlenc.spec import Spec


def needs_history(compiler: Compiler, work: Workspace) -> bool:
    """Whether any of the workspace's rows is to be scored as of its own time."""
    spec, inputs, name = compiler.spec, compiler.row.inputs, str(compiler.spec.training.time)
    if not (spec.spans and compiler.source.find(name)):
        return False
    if not compiler.facts.is_timed:
        _warn_of_the_past(compiler, work)
        return False
    check_times(inputs, work.ask)
    if compiler.source.kind(name) in (*NUMERIC, "boolean") and compiler.facts.kinds[name] not in NUMERIC:
        return False  # it has passed the check, so it is empty
    return bool(_rows_at_own_time(compiler, work, sql.select.scalar("last_moment", ref("times"))))


def _rows_at_own_time(compiler: Compiler, work: Workspace, last: Expr) -> int:
    inputs = compiler.row.inputs
    condition = is_own_time(compiler.spec.training, Text(inputs.time_sql), last)
    return int(work.ask(inputs.alone(sql.time.rows_where(ref(SOURCE), condition)))[0][0])


def _warn_of_the_past(compiler: Compiler, work: Workspace) -> None:
    """A model of format 1 knows its latest time only if it has a delay or a window."""
    spec, inputs, name = compiler.spec, compiler.row.inputs, str(compiler.spec.training.time)
    history, rows = (compiler.stored or {}).get("history"), "If they are not later than its training rows, they"
    if compiler.source.kind(name) == compiler.facts.kinds[name] and (history or "history" in work.refs):
        table = inputs.sql.select.subquery(inputs.alone(history)) if history else ref("history")
        last = work.ask(inputs.sql.time.ends(table))[0][1]
        if not (count := _rows_at_own_time(compiler, work, d.number(last))):
            return
        rows = f"{count:,} of them are not later than its training rows, and so"
    log.warning(
        "%s: the model %r keeps no history, so it scores all rows as of its last training time. %s see their own "
        "future. To backtest, fit it again.",
        *(compiler.source.label, spec.name, rows),
    )


def warn_of_no_prior(spec: Spec, facts: Facts) -> None:
    lacking = [
        str(feature)
        for encoding, feature in spec.features
        if spec.training.chronological and isinstance(encoding, TargetMean) and encoding.prior is None
        if any(facts.labels[target.column].task != "multiclass" for target in spec.targets_of(encoding))
    ]
    if lacking:
        log.warning(
            "The earliest training rows can see no label yet, so the target encoding of %s is NULL for them. "
            "To give them a value, set the encoder's `prior`.",
            listed(dict.fromkeys(lacking)),
        )
