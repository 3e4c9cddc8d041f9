"""The catalogue of encoders. To add one, write its class and list it here."""

from typing import get_args

from sqlenc.encoders.aggregate import Aggregate, Recency
from sqlenc.encoders.base import Encoding
from sqlenc.encoders.codes import BaseN, Contrasts, Digits, Indicators, MultiHot, Ordinal
from sqlenc.encoders.counts import BinCount, Count
from sqlenc.encoders.hashing import Hash
from sqlenc.encoders.joint import Joint
from sqlenc.encoders.quantile import Quantile
from sqlenc.encoders.target import Histogram, TargetMean, WeightOfEvidence

AnyEncoding = (
    TargetMean
    | Joint
    | WeightOfEvidence
    | Histogram
    | Quantile
    | BinCount
    | Count
    | Aggregate
    | Recency
    | Hash
    | Ordinal
    | Indicators
    | MultiHot
    | Contrasts
    | Digits
    | BaseN
)

TYPES: dict[str, type[Encoding]] = {
    name: encoding for encoding in get_args(AnyEncoding) for name in get_args(encoding.model_fields["type"].annotation)
}
