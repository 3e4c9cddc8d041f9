"""Leak-free categorical encoding, compiled to SQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlenc.errors import DatabaseError, DataError, ModelError, SpecError, SqlencError

if TYPE_CHECKING:
    from sqlenc.analysis.starter import suggest
    from sqlenc.encoder import Encoder, drop_model, list_models, load, rollback_model
    from sqlenc.io.reading import Reading
    from sqlenc.printing import script
    from sqlenc.serving.scorer import Scorer, load_scorer
    from sqlenc.spec import Spec

__all__ = [
    "DataError",
    "DatabaseError",
    "Encoder",
    "ModelError",
    "Reading",
    "Scorer",
    "Spec",
    "SpecError",
    "SqlencError",
    "drop_model",
    "list_models",
    "load",
    "load_scorer",
    "rollback_model",
    "script",
    "suggest",
]

# Imported on first use, so that `sqlenc --help` loads no database driver.
_HOMES = {
    "Encoder": "encoder",
    "drop_model": "encoder",
    "list_models": "encoder",
    "load": "encoder",
    "rollback_model": "encoder",
    "script": "printing",
    "suggest": "analysis.starter",
    "Reading": "io.reading",
    "Spec": "spec",
    "Scorer": "serving.scorer",
    "load_scorer": "serving.scorer",
}


def __getattr__(name: str) -> Any:
    if name in ("dbt", "sklearn"):
        return import_module(f"sqlenc.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'sqlenc' has no attribute {name!r}")
    return getattr(import_module(f"sqlenc.{_HOMES[name]}"), name)
