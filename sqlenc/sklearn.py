"""sqlenc as a scikit-learn transformer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("sqlenc.sklearn needs scikit-learn 1.6 or later. Install sqlenc[sklearn].") from error

from sqlenc.compiler.facts import Source, Task
from sqlenc.compiler.names import Namer, crossed
from sqlenc.encoder import Encoder
from sqlenc.errors import DataError, SpecError
from sqlenc.io.frames import Frame, Pandas, as_frame, widened
from sqlenc.spec import Spec


class InputError(DataError, ValueError):
    """Unsuitable rows. It is a ValueError too, as scikit-learn expects."""


class ParameterError(SpecError, ValueError):
    """Unsuitable parameters. It is a ValueError too, as scikit-learn expects."""


class SqlEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encodes categorical columns in a DuckDB in memory. `fit_transform` is cross-fitted; `transform` is for new rows.

    Args:
        encoders: as in a spec; by default `target`. One without `columns` gets the text, categorical and boolean
            columns, or every column if there are none. The columns of an array are x0, x1 and so on.
        training: as in a spec; by default five folds.
        task: by default, two values are binary, other numbers a regression, and other text multiclass.
        positive: the class that counts as 1; by default the greater of two.
        keep: the columns to pass on: rest (those that it does not read), all, none, or a list.
        counts: whether a `sample_weight` of w means w copies of the row, and not just how it compares with others.

    Attributes:
        encoder_: the fitted `sqlenc.Encoder`, with `mapping`, `report` and `save`.
    """

    encoder_: Encoder
    counts = True  # in a pickle of format 1

    def __init__(
        self,
        encoders: Sequence[Mapping[str, Any]] | None = None,
        *,
        training: Mapping[str, Any] | None = None,
        task: Task | None = None,
        positive: Any = None,
        keep: str | Sequence[str] = "rest",
        counts: bool = False,
    ) -> None:
        self.encoders = encoders
        self.training = training
        self.task = task
        self.positive = positive
        self.keep = keep
        self.counts = counts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.encoders is None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit, without the training rows. To train a model use `fit_transform`, as a Pipeline does."""
        with _as_value_errors():
            encoder, _, rows = self._prepare(X, y, sample_weight)
            self.encoder_ = encoder.fit(rows)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and encode each row from only the rows that the scheme lets it see."""
        with _as_value_errors():
            encoder, frame, rows = self._prepare(X, y, sample_weight)
            encoded = encoder.fit_transform(rows)
        self.encoder_ = encoder
        return self._output(frame, encoded)

    def transform(self, X: Any) -> Any:
        """Encode new rows from all the training rows."""
        check_is_fitted(self)
        with _as_value_errors():
            frame = self._frame(X, reset=False)
            names = _spelled(frame, self.encoder_.spec.scoring_columns)
            return self._output(frame, self.encoder_.transform(pa.table({name: frame.column(name) for name in names})))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The kept columns, then the encoded ones. `input_features` renames the columns of an array."""
        check_is_fitted(self)
        own = self._names()
        given = own if input_features is None else [str(name) for name in input_features]
        if hasattr(self, "feature_names_in_") and given != own:
            raise InputError(f"input_features is not equal to feature_names_in_, which is {own}. Leave it out.")
        if len(given) != len(own):
            raise InputError(f"input_features should have length equal to the {len(own)} columns, not {len(given)}.")
        renamed = dict(zip(own, given, strict=True))
        names = [renamed[name] for name in self.kept_]
        for column in self.encoder_.model.contents.columns:
            stem = crossed(column.inputs)
            new = crossed(renamed.get(name, name) for name in column.inputs)
            names.append(new + column.name[len(stem) :] if column.name.startswith(f"{stem}_") else column.name)
        return np.array(names, dtype=object)

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{place}" for place in range(self.n_features_in_))))

    def _frame(self, X: Any, *, reset: bool) -> Frame:
        """`X`, under the column names of the fit."""
        if not hasattr(X, "columns"):
            array = check_array(X, dtype=None, ensure_all_finite=False)
            if not hasattr(X, "dtype") and array.dtype.kind == "U":  # a list of rows keeps its numbers and its NaN
                array = check_array(X, dtype=object, ensure_all_finite=False)
            validate_data(self, array, reset=reset, skip_check_array=True)
            return Pandas(pd.DataFrame(array, columns=self._names()).infer_objects())
        native = X if isinstance(X, pd.DataFrame) else as_frame(X).native
        validate_data(self, native, reset=reset, skip_check_array=True)
        if isinstance(native, pd.DataFrame):
            return Pandas(native.set_axis(self._names(), axis=1))
        if isinstance(native, pa.Table):
            return as_frame(native.rename_columns(self._names()))
        return as_frame(native.rename(dict(zip(native.columns, self._names(), strict=True))))

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Encoder, Frame, pa.Table]:
        """An encoder that is not yet fitted, `X`, and the rows to fit it on."""
        if hasattr(self, "encoder_"):  # so that a refit that fails leaves it unfitted, and not half changed
            del self.encoder_
        frame = self._frame(X, reset=True)
        namer = Namer(frame.names)
        label, weight = namer.claim("y"), namer.claim("sample_weight")
        given = {"encoders": self._encoders(frame), "keep": "none"}
        if self.training or y is not None:
            given["training"] = self.training or {}
        added: dict[str, Any] = {}
        if Spec.load(given | {"target": label}).supervised:
            if y is None:
                raise DataError("SqlEncoder requires y to be passed, but the target y is None. Give the labels.")
            added[label] = _vector(y, "y", len(frame))
            given["target"] = {"column": label, **self._target(y, added[label])}
        if sample_weight is not None:
            added[weight] = _vector(sample_weight, "sample_weight", len(frame))
            given["weight"] = {"column": weight, "counts": self.counts}
            if pc.min_max(added[weight]).as_py() == {"min": 0, "max": 0}:
                raise DataError("Every sample_weight is zero, so there is nothing to fit. Give some row a weight.")
        encoder = Encoder(given)
        if encoder.spec.sparse or encoder.spec.training.scheme == "holdout":
            raise SpecError(
                "SqlEncoder gives one row for each row of X, which holdout and `layout: sparse` do not. "
                "Choose another, or use sqlenc.Encoder."
            )
        read = _spelled(frame, [name for name in encoder.spec.training_columns if name not in added])
        self.kept_ = self._kept(frame, read)
        return encoder, frame, pa.table({name: frame.column(name) for name in read} | added)

    def _encoders(self, frame: Frame) -> Any:
        given = [{"type": "target"}] if self.encoders is None else self.encoders
        if not isinstance(given, list | tuple) or not all(isinstance(each, Mapping) for each in given):
            raise SpecError(f"`encoders` is {given!r}. Give a list of dicts, such as [{{'type': 'target'}}].")
        if all("columns" in each for each in given):
            return given
        training = self.training if isinstance(self.training, Mapping) else {}
        named = [str(training[role]) for role in ("time", "group", "fold_column") if training.get(role)]
        roles = _spelled(frame, named)
        free = [name for name in frame.names if name not in roles]
        chosen = [name for name in free if _is_categorical(frame, name)] or free
        return [{"columns": chosen, **each} for each in given]

    def _target(self, y: Any, labels: Any) -> dict[str, Any]:
        if self.positive is not None or self.task in ("regression", "multiclass"):
            return {"task": self.task, "positive": self.positive}
        classes = [value for value in pc.unique(labels).slice(0, 5).to_pylist() if not pd.isna(value)]
        if len(classes) == 2:
            return {"task": self.task, "positive": max(classes)}
        named = _is_text(labels.type) or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        return {"task": self.task or ("multiclass" if named else None)}

    def _kept(self, frame: Frame, read: list[str]) -> list[str]:
        rules = {"rest": [name for name in frame.names if name not in read], "all": frame.names, "none": []}
        if not isinstance(self.keep, str):
            chosen = _spelled(frame, self.keep)
            return [name for name in frame.names if name in chosen]
        if self.keep not in rules:
            raise SpecError(f"`keep` is {self.keep!r}. Give 'rest', 'all', 'none', or a list of columns.")
        return list(rules[self.keep])

    def _output(self, frame: Frame, encoded: pa.Table) -> Any:
        """An array, or the frame that `set_output` asks for, in which kept columns keep their types."""
        if clashes := [name for name in self.kept_ if name in encoded.column_names]:
            raise InputError(f"X already has {clashes[0]!r}, which SqlEncoder would add. Drop it, or set `prefix`.")
        result = frame.beside(self.kept_, None, encoded)
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if wanted == "polars" and not isinstance(result, pd.DataFrame | pa.Table):
            return result
        result = result if isinstance(result, pd.DataFrame) else result.to_pandas()
        if wanted != "default":
            return result
        if all(pd.api.types.is_numeric_dtype(dtype) for dtype in result.dtypes):
            return result.to_numpy(dtype=float, na_value=np.nan, copy=True)
        return result.to_numpy(dtype=object, copy=True)


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise InputError(str(error)) from None
    except SpecError as error:
        raise ParameterError(str(error)) from None


def _spelled(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns of these names, as the frame spells them."""
    source = Source("X", dict.fromkeys(frame.names, "text"))
    return list(dict.fromkeys(source.require(name) for name in names))


def _vector(given: Any, what: str, rows: int) -> Any:
    """Labels or weights as Arrow. They follow the rows by position, whatever their index."""
    values = given if isinstance(given, pd.Series) else np.asarray(given, object if isinstance(given, list) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = column_or_1d(values)
    if values.shape != (rows,):
        raise DataError(f"{what} has the shape {values.shape}, but X has {rows:,} rows. Give one value for each row.")
    column = widened(Pandas(pd.DataFrame({what: values})).column(what))
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_categorical(frame: Frame, name: str) -> bool:
    if isinstance(frame, Pandas) and isinstance(frame.native[name].dtype, pd.CategoricalDtype):
        return True
    kind = frame.column(name).type
    return _is_text(kind) or pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)
