"""How well models predict held-out rows from each encoding, on eight public data sets. Prints Markdown tables.

A score is R² for a number and AUC for a class.
"""

import argparse
import warnings

import catboost
import category_encoders as ce
import lightgbm
import numpy as np
import pandas as pd
from quality_data import TUNED, UNTUNED
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from sqlenc.sklearn import SqlEncoder

BASELINE, CATBOOST = "scikit-learn", "CatBoost, on the raw columns"


def with_sqlenc(kind):
    def encode(train, y, test, categories):
        encoder = SqlEncoder(kind if kind == "auto" else [{"type": kind, "columns": categories}])
        return encoder.fit_transform(train, y), encoder.transform(test)

    return encode


def with_peer(make):
    def encode(train, y, test, categories):
        encoder = make(y)
        encoded = encoder.fit_transform(train[categories], y), encoder.transform(test[categories])
        return [np.hstack([e, rows.drop(columns=categories)]) for e, rows in zip(encoded, (train, test), strict=True)]

    return encode


ENCODERS = {
    BASELINE: with_peer(lambda y: TargetEncoder(target_type="binary" if y.nunique() == 2 else "continuous")),
    "sqlenc, searched": with_sqlenc("auto"),
    "sqlenc `target`": with_sqlenc("target"),
    "sqlenc `joint`": with_sqlenc("joint"),
    "category_encoders Target": with_peer(lambda y: ce.TargetEncoder()),
    "category_encoders CatBoost": with_peer(lambda y: ce.CatBoostEncoder()),
}


def models(binary):
    trees = lightgbm.LGBMClassifier if binary else lightgbm.LGBMRegressor
    yield "Linear model", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000) if binary else Ridge())
    yield "LightGBM", trees(n_estimators=200, learning_rate=0.05, random_state=0, n_jobs=1, verbose=-1)


def parts(load, split):
    """The training rows and their labels, the same for the held-out rows, and the names of the categories."""
    categories, numbers, y = load()
    train, test = train_test_split(y.index, test_size=0.3, random_state=split)
    numbers = numbers.astype(float)
    rows = categories.astype(str).fillna("(missing)").join(numbers.fillna(numbers.loc[train].median()))
    return rows.loc[train], y[train], rows.loc[test], y[test], list(categories)


def score(model, rows, y):
    binary = y.nunique() == 2
    return roc_auc_score(y, model.predict_proba(rows)[:, 1]) if binary else r2_score(y, model.predict(rows))


def scores(load, split):
    train, y, test, truth, categories = parts(load, split)
    binary = y.nunique() == 2
    for encoder, encode in ENCODERS.items():
        np.random.seed(split)  # scikit-learn shuffles its folds from here
        known, new = encode(train, y, test, categories)
        for name, model in models(binary):
            yield name, encoder, score(model.fit(known, y), new, truth)
    trees = catboost.CatBoostClassifier if binary else catboost.CatBoostRegressor
    model = trees(cat_features=categories, random_seed=0, verbose=0, allow_writing_files=False)
    yield "LightGBM", CATBOOST, score(model.fit(train, y), test, truth)


def interval(values):
    if len(values) < 2:
        return f"{values.mean():+.3f}"
    return f"{values.mean():+.3f} ± {stats.sem(values) * stats.t.ppf(0.975, len(values) - 1):.3f}"


def print_tables(results):
    for model, rows in results.groupby("model", sort=False):
        encoders = list(rows["encoder"].unique())
        table = rows.pivot(index=["data", "split"], columns="encoder", values="score")
        print(f"\n| {model} | {' | '.join(encoders)} |\n| --- |{' ---: |' * len(encoders)}")
        lines = {}
        for title, group in (("**Mean of the five**", TUNED), ("**Mean of the three**", UNTUNED)):
            names = [name for name in group if name in table.index]
            lines |= {name: table.loc[name] for name in names}
            if len(names) == len(group):
                lines[title] = table.loc[names].groupby("split").mean()
        for name, part in lines.items():
            gains = [interval(part[encoder] - part[BASELINE]) for encoder in encoders if encoder != BASELINE]
            print(f"| {name} | {part[BASELINE].mean():.3f} | {' | '.join(gains)} |")


def main():
    sets = TUNED | UNTUNED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--data", nargs="+", choices=list(sets), default=list(sets))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [
        (name, split, *found)
        for name in options.data
        for split in range(options.splits)
        for found in scores(sets[name], split)
    ]
    print_tables(pd.DataFrame(rows, columns=["data", "split", "model", "encoder", "score"]))


if __name__ == "__main__":
    main()
