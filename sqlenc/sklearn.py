"""sqlenc as a scikit-learn transformer."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self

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

from sqlenc.analysis.starter import suggest
from sqlenc.compiler.facts import Source, Task
from sqlenc.compiler.names import Namer, crossed
from sqlenc.encoder import Encoder
from sqlenc.encoders import TYPES
from sqlenc.errors import DataError, SpecError, listed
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
            "auto" searches the training rows for them, as `sqlenc.suggest` does.
        training: as in a spec; by default five folds.
        smoothing: replaces that of each encoder that has one.
        folds: replaces that of `training`.
        random_state: replaces the seed of `training`, which is 0 by default.
        search: the budget of "auto", such as {"rows": 50_000, "crosses": 8}.
        task: by default, two values are binary, other numbers a regression, and other text multiclass.
        positive: the class that counts as 1; by default the greater of two.
        keep: the columns to pass on: rest (those that it does not read), all, none, or a list.
        counts: whether a `sample_weight` of w means w copies of the row, and not just how it compares with others.

    Attributes:
        encoder_: the fitted `sqlenc.Encoder`, with `mapping`, `report` and `save`.
    """

    encoder_: Encoder
    # What a pickle of format 1 lacks.
    counts = True
    smoothing: Any = None
    folds: int | None = None
    random_state: Any = None
    search: Mapping[str, int] | None = None

    def __init__(
        self,
        encoders: Sequence[Mapping[str, Any]] | Literal["auto"] | None = None,
        *,
        training: Mapping[str, Any] | None = None,
        smoothing: Any = None,
        folds: int | None = None,
        random_state: Any = None,
        search: Mapping[str, int] | None = None,
        task: Task | None = None,
        positive: Any = None,
        keep: str | Sequence[str] = "rest",
        counts: bool = False,
    ) -> None:
        self.encoders = encoders
        self.training = training
        self.smoothing = smoothing
        self.folds = folds
        self.random_state = random_state
        self.search = search
        self.task = task
        self.positive = positive
        self.keep = keep
        self.counts = counts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.encoders in (None, "auto")
        tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit, without the training rows. To train a model use `fit_transform`, as a Pipeline does."""
        with _as_value_errors():
            encoder, _, rows = self._prepare(X, y, sample_weight, groups)
            self.encoder_ = encoder.fit(rows)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit, and encode each row from only the rows that the scheme lets it see. Equal `groups` share a fold."""
        with _as_value_errors():
            encoder, frame, rows = self._prepare(X, y, sample_weight, groups)
            encoded = encoder.fit_transform(rows)
        self.encoder_ = encoder
        return self._output(frame, encoded)

    def transform(self, X: Any) -> Any:
        """Encode new rows from all the training rows."""
        check_is_fitted(self)
        with _as_value_errors():
            frame = self._frame(X, reset=False)
            names = _spelled(frame, _origins(self.encoder_.spec, self.encoder_.spec.scoring_columns))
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
        for name, derived in self.encoder_.spec.derive.items():
            renamed[name] = renamed[str(derived.origin)] + name.removeprefix(str(derived.origin))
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

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Encoder, Frame, pa.Table]:
        """An encoder that is not yet fitted, `X`, and the rows to fit it on."""
        if hasattr(self, "encoder_"):  # so that a refit that fails leaves it unfitted, and not half changed
            del self.encoder_
        frame = self._frame(X, reset=True)
        namer = Namer(frame.names)
        weight, group = namer.claim("sample_weight"), namer.claim("groups")
        added = {} if groups is None else {group: _vector(groups, "groups", len(frame))}
        training = self._training(y, None if groups is None else group)
        roles = [str(training[role]) for role in ("time", "group", "fold_column") if training.get(role)]
        roles = _spelled(frame, [name for name in roles if name not in added])
        free = [name for name in frame.names if name not in roles]
        is_auto = isinstance(self.encoders, str) and self.encoders == "auto"
        if self.search is not None and not is_auto:
            raise SpecError("`search` is the budget of SqlEncoder('auto'). Give 'auto' as `encoders`, or remove it.")
        given = {"encoders": None if is_auto else self._encoders(frame, free), "training": training, "keep": "none"}
        rest = None
        if is_auto or Spec.load(given | {"target": namer.claim("any target")}).supervised:
            labels, given["target"] = self._targets(y, namer, len(frame))
            added |= labels
            if is_auto:
                found, rest = self._searched(frame, free, labels, given["target"], training)
                given |= found
        given["encoders"] = self._smoothed(given["encoders"])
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
        read = _spelled(
            frame, [name for name in _origins(encoder.spec, encoder.spec.training_columns) if name not in added]
        )
        self.kept_ = self._kept(frame, [name for name in frame.names if name not in read] if rest is None else rest)
        if not is_auto and any("columns" not in each for each in self.encoders or [{}]):
            self._mention_integers(frame, [name for name in frame.names if name not in read])
        return encoder, frame, pa.table({name: frame.column(name) for name in read} | added)

    def _training(self, y: Any, group: str | None) -> dict[str, Any]:
        if not isinstance(self.training or {}, Mapping):
            raise SpecError(f"`training` is {self.training!r}. Give a dict, such as {{'folds': 10}}.")
        training = dict(self.training or {})
        if group and training.get("group"):
            raise SpecError("`groups` and the `group` of `training` each decide the folds. Give one of them.")
        training |= {name: value for name, value in (("folds", self.folds), ("group", group)) if value is not None}
        if y is None and not training:
            training["scheme"] = "in_sample"
        if isinstance(self.random_state, np.random.RandomState):
            training["seed"] = int(self.random_state.randint(2**31 - 1))
        elif self.random_state is not None:
            training["seed"] = self.random_state
        return training

    def _encoders(self, frame: Frame, free: list[str]) -> Any:
        given = [{"type": "target"}] if self.encoders is None else self.encoders
        if not isinstance(given, list | tuple) or not all(isinstance(each, Mapping) for each in given):
            raise SpecError(f"`encoders` is {given!r}. Give 'auto', or a list of dicts such as [{{'type': 'target'}}].")
        if all("columns" in each for each in given):
            return given
        chosen = [name for name in free if _is_categorical(frame, name)] or free
        return [{"columns": chosen, **each} for each in given]

    def _smoothed(self, encoders: Any) -> Any:
        if self.smoothing is None:
            return encoders
        takers = [each for each in encoders if "smoothing" in TYPES[each["type"]].model_fields]
        if not takers and self.encoders != "auto":
            raise SpecError("None of these `encoders` has a `smoothing`. Remove it, or use one such as target.")
        return [{**each, "smoothing": self.smoothing} if each in takers else each for each in encoders]

    def _searched(
        self, frame: Frame, free: list[str], labels: dict[str, Any], target: Any, training: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[str]]:
        """The parts of the spec that the search finds, and the columns that it passes on and a model can read."""
        budget = self.search or {}
        if not isinstance(budget, Mapping) or set(budget) - {"rows", "crosses"}:
            raise SpecError(f"`search` is {budget!r}. Give a dict of `rows`, `crosses` or both.")
        columns = {name: frame.column(name) for name in free}
        for name, column in columns.items():
            if pa.types.is_integer(column.type) and _is_categorical(frame, name):
                columns[name] = column.dictionary_encode()
        spec = suggest(pa.table(columns | labels), target, **budget)  # type: ignore[arg-type]
        found = {key: value for key, value in spec.to_dict().items() if key in ("derive", "encoders")}
        if training.get("scheme", "kfold") == "kfold" and "fold_column" not in training and "group" not in training:
            found["training"] = {"folds": spec.training.folds, **training}
        if training.get("scheme") in ("expanding", "leave_one_out"):
            found["encoders"] = [each for each in found["encoders"] if TYPES[each["type"]].additive]
        rest = spec.kept(Source("X", dict.fromkeys(free, "text")))
        numbers = [name for name in rest if _is_number(columns[name].type) and name not in spec.ids]
        unused = [name for name in rest if name not in (*numbers, *_origins(spec, spec.scoring_columns))]
        if unused and self.keep == "rest":
            warnings.warn(
                f"SqlEncoder('auto') leaves out {listed(map(repr, unused))}: row keys, times and text that it "
                "does not encode are of no use to a model. To pass such a column on, list it in `keep`.",
                stacklevel=4,
            )
        return found, numbers

    def _mention_integers(self, frame: Frame, unread: list[str]) -> None:
        """Codes that are held as integers would otherwise reach a model as measures."""
        chosen = [] if isinstance(self.keep, str) else self.kept_
        if integers := [name for name in unread if name not in chosen and _is_whole(frame.column(name))]:
            warnings.warn(
                f"SqlEncoder does not encode the whole numbers in {listed(map(repr, integers))}. If they are codes, "
                "make them categorical, list them in `columns`, or use SqlEncoder('auto'), which tells by the data. "
                "If they are measures, list them in `keep`.",
                stacklevel=4,
            )

    def _targets(self, y: Any, namer: Namer, rows: int) -> tuple[dict[str, Any], Any]:
        """The columns of `y` by name, and the spec's `target`."""
        if y is None:
            raise DataError("SqlEncoder requires y to be passed, but the target y is None. Give the labels.")
        named = {namer.claim(name): each for name, each in _columns_of(y)}
        labels = {name: _vector(each, "y", rows) for name, each in named.items()}
        targets = [{"column": name, **self._target(named[name], labels[name])} for name in named]
        return labels, targets if targets[1:] else targets[0]

    def _target(self, y: Any, labels: Any) -> dict[str, Any]:
        if self.positive is not None or self.task in ("regression", "multiclass"):
            return {"task": self.task, "positive": self.positive}
        classes = [value for value in pc.unique(labels).slice(0, 5).to_pylist() if not pd.isna(value)]
        if len(classes) == 2:
            return {"task": self.task, "positive": max(classes)}
        named = _is_text(labels.type) or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        return {"task": self.task or ("multiclass" if named else None)}

    def _kept(self, frame: Frame, rest: list[str]) -> list[str]:
        rules = {"rest": rest, "all": frame.names, "none": []}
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


def _origins(spec: Spec, names: Sequence[str]) -> list[str]:
    """The columns of X that these columns are, or are derived from."""
    return [str(spec.derive[name].origin) if name in spec.derive else name for name in names]


def _columns_of(y: Any) -> list[tuple[str, Any]]:
    """One target is called y. Several have their own names, or are y0, y1 and so on."""
    table = y.to_pandas() if hasattr(y, "columns") and hasattr(y, "to_pandas") else y
    if not isinstance(table, pd.DataFrame):
        array = np.asarray(y, object if isinstance(y, list) else None)
        table = pd.DataFrame(array).infer_objects() if array.ndim == 2 else pd.DataFrame()
    if table.shape[1] < 2:
        return [("y", y)]
    return [(name if isinstance(name, str) else f"y{name}", column) for name, column in table.items()]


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


def _is_number(kind: Any) -> bool:
    return any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    )


def _is_whole(column: Any) -> bool:
    """Integers, or the floats that pandas makes of them when some are missing."""
    if pa.types.is_floating(column.type):
        numbers = column.to_numpy(zero_copy_only=False)
        known = numbers[~np.isnan(numbers)]
        return 0 < len(known) < len(numbers) and bool((known == np.floor(known)).all())
    return bool(pa.types.is_integer(column.type))


def _is_categorical(frame: Frame, name: str) -> bool:
    if isinstance(frame, Pandas) and isinstance(frame.native[name].dtype, pd.CategoricalDtype):
        return True
    kind = frame.column(name).type
    return _is_text(kind) or pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)
