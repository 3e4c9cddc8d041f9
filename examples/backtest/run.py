"""Trains on point-in-time features, backtests, and then runs day by day with labels that come late."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import sqlenc

HERE = Path(__file__).parent
BACKTEST, LIVE, WAIT = pd.Timestamp("2013-10-01"), pd.Timestamp("2013-12-25"), pd.Timedelta(days=2)

flights = pd.read_csv(HERE.parent / "flights" / "flights.csv", parse_dates=["date"])


def known_on(day, since):
    """The flights from `since` up to `day`, as they are known that evening: the latest have no label yet."""
    rows = flights[flights["date"].between(since, day)]
    return rows.assign(late=rows["late"].where(rows["date"] <= day - WAIT))


def auc(encoded):
    labels = flights.loc[encoded.index, "late"].dropna()  # a cancelled flight never gets a label
    return roc_auc_score(labels, model.predict_proba(encoded.loc[labels.index, encoder.columns])[:, 1])


# 1. Train. Each row's features come from what was known on its date.
encoder = sqlenc.Encoder(HERE / "delays.yml")
past = known_on(LIVE - pd.Timedelta(days=1), since=flights["date"].min())
train = encoder.fit_transform(past)[past["date"] < BACKTEST - WAIT].dropna(subset="late")
model = HistGradientBoostingClassifier(max_depth=2, max_iter=40, random_state=0)
model.fit(train[encoder.columns], train["late"])

# 2. Backtest. The encoder has seen these rows and their labels, but scores each as of its own date.
backtest = past[past["date"] >= BACKTEST].drop(columns="late")
print(f"AUC of the backtest:             {auc(encoder.transform(backtest)):.3f}")

# 3. Go live. Each morning score the day's flights; each evening add them, with the labels that have come in.
days = []
for day in pd.date_range(LIVE, flights["date"].max()):
    days.append(encoder.transform(flights[flights["date"] == day].drop(columns="late")))
    encoder.update(known_on(day, since=day - WAIT), batch=day.date(), relabel=True)
live = pd.concat(days)
print(f"AUC of the live days:            {auc(live):.3f}")

# The live features are those that one fit on the whole year gives, so the next model can be trained on either.
refit = sqlenc.Encoder(HERE / "delays.yml").fit_transform(flights).loc[live.index]
same = np.allclose(*(rows[encoder.columns].astype(float) for rows in (live, refit)), atol=1e-9, rtol=0, equal_nan=True)
print(f"Live features equal a refit's:   {same}")
