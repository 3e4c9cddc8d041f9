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
        self.is_rare = self.has_too_few(self.own)
        if self.is_rare:
            rare = [rows for rows in groups(self.visible, feature) if self.has_too_few(rows)]
            self.own = [r for rows in rare for r in rows]

    def unit(self, rows):
        """What one row's evidence weighs among these rows."""
        return 1 if self.data.counts or not rows else sum(r["#weight"] * r["#given"] for r in rows) / weight(rows)

    def size(self, rows):
        return weight(rows) / self.unit(rows)

    def split(self, rows, y):
        """The positives and the negatives."""
        return [weight([r for r in rows if bool(y(r)) == side]) / self.unit(rows) for side in (True, False)]

    def has_too_few(self, rows):
        return round(self.size(rows) * self.view.scale, 9) < self.encoder.get("min_count", 0)

    def encode(self):
        kind = self.encoder["type"]
        values = getattr(self, kind)()
        if kind != "bin_count":
            values = {suffix: self.noisy(value, suffix) for suffix, value in values.items()}
        if self.is_unseen and self.encoder.get("unseen") == "missing":
            values = dict.fromkeys(values)
        if "min_count" in self.encoder:
            values[f"is_rare{self.view.ending}"] = int(self.is_rare)
        return {f"{self.name}_{suffix}": value for suffix, value in values.items()}

    def alike(self, rows, feature):
        return [r for r in rows if all(r[column] == self.row[column] for column in feature)]

    def targets(self, every_class=False):
        """{suffix: y} for each output."""
        ending = self.view.ending
        if self.data.task == "regression":
            return {ending: lambda r: r["#label"]}
        classes = {f"{ending}_{spell(c)}": lambda r, c=c: float(r["#label"] == c) for c in self.data.classes}
        return classes if every_class or self.data.task == "multiclass" else {ending: list(classes.values())[-1]}

    def noisy(self, value, suffix):
        if value is None or "noise" not in self.encoder or not self.view.training:
            return value
        seed = self.data.options["seed"]
        return value + noise(self.encoder["noise"], self.row["#number"], seed, f"{self.name}_{suffix}")

    def shrink(self, rows, estimate, prior, y, feature, default):
        """`estimate`, which came from `rows`, pulled toward `prior`."""
        if not rows:
            return prior
        n, smoothing = self.size(rows), self.encoder.get("smoothing", default)
        if isinstance(smoothing, dict):
            trust = 1 / (1 + math.exp(-(n - smoothing["k"]) / smoothing["f"]))
        else:
            trust = n / (n + (self.auto_smoothing(self.overall, feature, y) if smoothing == "auto" else smoothing))
        return trust * estimate + (1 - trust) * prior

    def count(self):
        n, total = (
            sum(r["#copies"] for r in rows) for rows in (self.alike(self.view.counted, self.feature), self.view.counted)
        )
        self.is_unseen = n == 0
        factor = self.view.scale if self.data.options["scheme"] == "holdout" else 1
        return {f"count{self.view.ending}": scaled(n * factor, total * factor, self.encoder.get("scale"))}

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
            (p, q), (all_p, all_q) = self.split(self.own, y), self.split(self.overall, y)
            ratio = ((p + a) / (all_p + 2 * a)) / ((q + a) / (all_q + 2 * a))
            values[f"woe{suffix}"] = math.log(ratio) if self.own else 0
        return values

    def bin_count(self):
        by_class = {suffix: self.class_counts(suffix, y) for suffix, y in self.targets().items()}
        values = {}
        for stat in self.encoder.get("stats", DEFAULT_STATS):
            for suffix, stats in by_class.items():
                values.setdefault(stat + (self.view.ending if stat == "total" else suffix), stats[stat])
        return values

    def class_counts(self, suffix, y):
        a, scale = self.encoder.get("regularization", 0.5), self.encoder.get("scale")
        bins = self.sketched() if "sketch" in self.encoder else [self.own]
        p, q = map(min, zip(*(self.split(rows, y) for rows in bins), strict=True))
        p, q = max(self.noisy(p, f"positives{suffix}"), 0), max(self.noisy(q, f"negatives{suffix}"), 0)
        all_p, all_q = self.split(self.overall, y)
        unit = self.unit(bins[0]) / self.unit(self.overall) if bins[0] or self.data.counts else 0
        factor = self.view.scale
        share = p / (p + q) if p + q else mean(self.overall, y)
        odds = (p + a) / (q + a)
        odds_ratio = odds / ((max(all_p - p * unit, 0) + a) / (max(all_q - q * unit, 0) + a))
        return {
            "positives": scaled(p * factor, (all_p + all_q) * factor, scale),
            "negatives": scaled(q * factor, (all_p + all_q) * factor, scale),
            "total": scaled((p + q) * factor, (all_p + all_q) * factor, scale),
            "p_positive": share,
            "p_negative": None if share is None else 1 - share,
            "odds": odds,
            "log_odds": math.log(odds),
            "odds_ratio": odds_ratio,
            "log_odds_ratio": math.log(odds_ratio),
        }

    def sketched(self):
        sketch = self.encoder["sketch"]

        def bucket(row, depth):
            return mix(value_hash(self.feature, row), f"sketch:{depth}") % sketch["width"]

        return [
            [r for r in self.visible if bucket(r, depth) == bucket(self.row, depth)] for depth in range(sketch["depth"])
        ]

    def quantile(self):
        (y,) = self.targets().values()
        return {
            f"quantile_{q * 100:g}".replace(".", "_") + self.view.ending: self.shrink(
                self.own,
                self.weighted_quantile(self.own, q),
                self.weighted_quantile(self.overall, q),
                y,
                self.feature,
                "auto",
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
            m = self.auto_smoothing(rows, feature, lambda r: r["#residual"])
            for group in groups(rows, feature):
                effect = sum(r["#weight"] * r["#residual"] for r in group) / self.unit(group) / (self.size(group) + m)
                effects[feature, key(group[0], feature)] = effect
                for r in group:
                    r["#residual"] -= effect
        return effects[self.feature, key(self.row, self.feature)]

    def auto_smoothing(self, rows, feature, y):
        """The one-way random-effects estimate of m."""
        rows = rows if self.data.counts else [r | {"#weight": 1} for r in rows]
        small = min(weight(rows) / len(rows), 1)
        categories = [(weight(each) / small, mean(each, y), each) for each in groups(rows, feature)]
        k, total = len(categories), sum(n for n, _, _ in categories)
        if k == 1 or total <= k + 1e-6:
            return math.inf
        mu = sum(n * average for n, average, _ in categories) / total
        ssw = ssb = squares = 0
        for n, average, category in categories:
            ssw += n * mean(category, lambda r, average=average: (y(r) - average) ** 2)
            ssb += n * (average - mu) ** 2
            squares += n**2
        within = (ssw + 10 * (ssw + ssb) / (total - 1)) / (total - k + 10)
        between = (ssb / (k - 1) - within) / ((total - squares / total) / (k - 1))
        return small * within / between if between > 0 else math.inf

    def weighted_quantile(self, rows, q):
        """Lay the sorted labels end to end, each as long as its weight, and average over a stretch one row long."""
        if not rows:
            return None
        length = min(weight(rows) / len(rows), 1) if self.data.counts else self.unit(rows)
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
