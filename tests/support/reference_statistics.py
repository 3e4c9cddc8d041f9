"""The reference's encoders that are made from counts and labels."""

import math
from collections import defaultdict

from reference_hashing import mix, noise, spell, value_hash

DEFAULT_STATS = ["positives", "negatives", "log_odds_ratio"]


class Cell:
    """One feature of one row, under one encoder. Each encoder type is a method that gives {suffix: value}.

    A function `y` gives a row's target as a number: its label, or whether the label is the class at hand.
    """

    def __init__(self, encoder, features, feature, name, data, view, row):
        self.encoder, self.features, self.feature, self.name = encoder, features, feature, name
        self.data, self.view, self.row = data, view, row
        self.visible, self.overall = labelled(view.visible), labelled(view.overall)
        self.own = self.alike(self.visible, feature)
        self.is_unseen = not self.own
        self.is_rare = weight(self.own) < encoder.get("min_count", 0)
        if self.is_rare:
            rare = [rows for rows in groups(self.visible, feature) if weight(rows) < encoder["min_count"]]
            self.own = [r for rows in rare for r in rows]

    def encode(self):
        kind = self.encoder["type"]
        values = getattr(self, kind)()
        if kind != "bin_count":
            values = {suffix: self.noisy(value, suffix) for suffix, value in values.items()}
        if self.is_unseen and self.encoder.get("unseen") == "missing":
            values = dict.fromkeys(values)
        if "min_count" in self.encoder:
            values["is_rare"] = int(self.is_rare)
        return {f"{self.name}_{suffix}": value for suffix, value in values.items()}

    def alike(self, rows, feature):
        return [r for r in rows if all(r[column] == self.row[column] for column in feature)]

    def targets(self, every_class=False):
        """{suffix: y} for each output."""
        if self.data.task == "regression":
            return {"": lambda r: r["#label"]}
        classes = {f"_{spell(c)}": lambda r, c=c: float(r["#label"] == c) for c in self.data.classes}
        return classes if every_class or self.data.task == "multiclass" else {"": list(classes.values())[-1]}

    def noisy(self, value, suffix):
        if value is None or "noise" not in self.encoder or not self.view.training:
            return value
        seed = self.data.options["seed"]
        return value + noise(self.encoder["noise"], self.row["#number"], seed, f"{self.name}_{suffix}")

    def shrink(self, rows, estimate, prior, y, feature, default):
        """`estimate`, which came from `rows`, pulled toward `prior`."""
        if not rows:
            return prior
        n, smoothing = weight(rows), self.encoder.get("smoothing", default)
        if isinstance(smoothing, dict):
            trust = 1 / (1 + math.exp(-(n - smoothing["k"]) / smoothing["f"]))
        else:
            trust = n / (n + (auto_smoothing(self.overall, feature, y) if smoothing == "auto" else smoothing))
        return trust * estimate + (1 - trust) * prior

    def count(self):
        n = weight(self.alike(self.view.counted, self.feature))
        self.is_unseen = n == 0
        return {"count": scaled(n, weight(self.view.counted), self.encoder.get("scale"))}

    def target(self):
        default = 5 if self.data.by_time else "auto"
        parents = tuple(self.encoder.get("parents", ()))
        values = {}
        for suffix, y in self.targets().items():
            value = mu = self.encoder.get("prior", mean(self.overall, y))
            for start in reversed(range(len(parents))):
                rows = self.alike(self.visible, parents[start:])
                value = self.shrink(rows, mean(rows, y), value, y, parents[start:], default)
            rows = self.alike(self.own, parents)
            value = self.shrink(rows, mean(rows, y), value, y, self.feature + parents, default)
            values[f"target{suffix}"] = value - mu if self.encoder.get("center") and mu is not None else value
        return values

    def histogram(self):
        return {
            f"histogram{suffix}": self.shrink(self.own, mean(self.own, y), mean(self.overall, y), y, self.feature, 0)
            for suffix, y in self.targets(every_class=True).items()
        }

    def woe(self):
        a = self.encoder.get("regularization", 1)
        values = {}
        for suffix, y in self.targets().items():
            (p, q), (all_p, all_q) = split(self.own, y), split(self.overall, y)
            ratio = ((p + a) / (all_p + 2 * a)) / ((q + a) / (all_q + 2 * a))
            values[f"woe{suffix}"] = math.log(ratio) if self.own else 0
        return values

    def bin_count(self):
        by_class = {suffix: self.class_counts(suffix, y) for suffix, y in self.targets().items()}
        values = {}
        for stat in self.encoder.get("stats", DEFAULT_STATS):
            for suffix, stats in by_class.items():
                values.setdefault("total" if stat == "total" else stat + suffix, stats[stat])
        return values

    def class_counts(self, suffix, y):
        a, scale = self.encoder.get("regularization", 0.5), self.encoder.get("scale")
        p, q = self.sketched(y) if "sketch" in self.encoder else split(self.own, y)
        p, q = max(self.noisy(p, f"positives{suffix}"), 0), max(self.noisy(q, f"negatives{suffix}"), 0)
        all_p, all_q = split(self.overall, y)
        share = p / (p + q) if p + q else mean(self.overall, y)
        odds = (p + a) / (q + a)
        odds_ratio = odds / ((max(all_p - p, 0) + a) / (max(all_q - q, 0) + a))
        return {
            "positives": scaled(p, all_p + all_q, scale),
            "negatives": scaled(q, all_p + all_q, scale),
            "total": scaled(p + q, all_p + all_q, scale),
            "p_positive": share,
            "p_negative": None if share is None else 1 - share,
            "odds": odds,
            "log_odds": math.log(odds),
            "odds_ratio": odds_ratio,
            "log_odds_ratio": math.log(odds_ratio),
        }

    def sketched(self, y):
        sketch = self.encoder["sketch"]

        def bucket(row, depth):
            return mix(value_hash(self.feature, row), f"sketch:{depth}") % sketch["width"]

        counts = [
            split([r for r in self.visible if bucket(r, depth) == bucket(self.row, depth)], y)
            for depth in range(sketch["depth"])
        ]
        return min(p for p, _ in counts), min(q for _, q in counts)

    def quantile(self):
        y = self.targets()[""]
        return {
            f"quantile_{q * 100:g}".replace(".", "_"): self.shrink(
                self.own, weighted_quantile(self.own, q), weighted_quantile(self.overall, q), y, self.feature, "auto"
            )
            for q in self.encoder.get("quantiles", [0.5])
        }

    def joint(self):
        return {f"joint{suffix}": self.backfit(y) for suffix, y in self.targets().items()}

    def backfit(self, y):
        features = sorted(self.features, key=lambda feature: len(groups(self.data.rows, feature)))
        mu = mean(self.visible, y)
        rows = [r | {"#residual": y(r) - mu} for r in self.visible]
        effects = defaultdict(float)
        for feature in features * self.encoder.get("passes", 3):
            for r in rows:
                r["#residual"] += effects[feature, key(r, feature)]
            m = auto_smoothing(rows, feature, lambda r: r["#residual"])
            for group in groups(rows, feature):
                effect = sum(r["#weight"] * r["#residual"] for r in group) / (weight(group) + m)
                effects[feature, key(group[0], feature)] = effect
                for r in group:
                    r["#residual"] -= effect
        return effects[self.feature, key(self.row, self.feature)]


def auto_smoothing(rows, feature, y):
    """The one-way random-effects estimate of m, in the units of the weights as given."""
    unit = min(weight(rows) / len(rows), 1)
    categories = groups(rows, feature)
    k, total, mu = len(categories), weight(rows) / unit, mean(rows, y)
    if k == 1 or math.isclose(k, total):
        return math.inf
    ssw = ssb = squares = 0
    for category in categories:
        n, average = weight(category) / unit, mean(category, y)
        ssw += sum(r["#weight"] / unit * (y(r) - average) ** 2 for r in category)
        ssb += n * (average - mu) ** 2
        squares += n**2
    within = (ssw + 10 * (ssw + ssb) / (total - 1)) / (total - k + 10)
    between = (ssb / (k - 1) - within) / ((total - squares / total) / (k - 1))
    return unit * within / between if between > 0 else math.inf


def weighted_quantile(rows, q):
    """Lay the sorted labels end to end, each as long as its weight, and average over a stretch one row long."""
    if not rows:
        return None
    length = min(weight(rows) / sum(r["#weight"] > 0 for r in rows), 1)
    start = (weight(rows) - length) * q
    position = area = 0
    for r in sorted(rows, key=lambda r: r["#label"]):
        area += r["#label"] * max(min(position + r["#weight"], start + length) - max(position, start), 0)
        position += r["#weight"]
    return area / length


def scaled(count, total, scale):
    if scale == "frequency":
        return count / total if total else 0
    return math.log1p(count) if scale == "log" else count


def labelled(rows):
    return [r for r in rows if r["#label"] is not None and r["#weight"] > 0]


def key(row, feature):
    return tuple(row[column] for column in feature)


def groups(rows, feature):
    found = defaultdict(list)
    for r in rows:
        found[key(r, feature)].append(r)
    return list(found.values())


def weight(rows):
    return sum(r["#weight"] for r in rows)


def mean(rows, y):
    return sum(r["#weight"] * y(r) for r in rows) / weight(rows) if rows else None


def split(rows, y):
    """The weight of the positives and of the negatives."""
    return weight([r for r in rows if y(r)]), weight([r for r in rows if not y(r)])
