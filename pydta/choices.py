"""The choices that options offer. Each check at run time takes its list from the type here."""

from collections.abc import Mapping
from typing import Any, Literal

CiMethod = Literal["wald", "t", "profile", "adjusted", "bootstrap"]
TableCi = Literal["auto", "informed", CiMethod]
LinkName = Literal["logit", "probit", "cloglog"]
Covariance = Literal["unstructured", "diagonal", "zero"]
ArmEffects = Literal["independent", "correlated", "none"]
Information = Literal["expected", "observed"]
CorrectionControl = Literal["all", "single", "none"]
ReitsmaMethod = Literal["reml", "ml", "fixed", "mm", "vc"]
CovariateEffects = Literal["none", "within", "across", "mixed"]
Sampler = Literal["auto", "nuts"]
Direction = Literal["higher", "lower"]

Transform = Literal["log", "identity", "box-cox", "ordinal"]
RandomEffects = Literal["location-scale", "location"]
Distribution = Literal["logistic", "normal", "weibull"]
ThresholdCovariance = Literal["block", "linked", Covariance]
ScoreRule = Literal[">=", ">", "<=", "<"]

StagingCovariance = Literal[Covariance, "common", "selected", "block", "low-rank", "shared"]
FirstInName = Literal["truth", "result"]

Margin = Literal["sensitivity", "specificity"]
Ratio = Literal["lr_positive", "lr_negative", "dor"]
PooledMeasure = Literal[Margin, Ratio]
PooledEffect = Literal["random", "common"]
Weighting = Literal["size", "own"]
HazardsCi = Literal["t", "wald"]
Tau2Method = Literal["reml", "dl"]
CommonMethod = Literal["mh", "iv"]

ProportionInterval = Literal["wilson", "clopper-pearson"]
PlannedInterval = Literal[ProportionInterval, "wald"]
RatioInterval = Literal["wald", "score"]
AucCi = Literal["score", "wald", "logit", "bootstrap"]
CurveCi = Literal["score", "bootstrap"]
AreaDifferenceCi = Literal["score", "wald"]
PairedInterval = Literal["score", "newcombe"]
BulkModel = Literal["bivariate", "reitsma"]
Rounding = Literal["nearest"]

# Named values, whose types only the data or the model at hand can tell.
Settings = Mapping[str, Any]
CovariateValues = Mapping[str, Any]
Conditions = Mapping[str, Any]
