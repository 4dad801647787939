"""What each method should reach on the public tables of these names."""

import math
from dataclasses import dataclass, field

NOT_PRIVATE = ("ctgan", "gan", "cgan", "wgan", "adsgan", "smote", "tabddpm")


@dataclass(frozen=True)
class Target:
    method: str
    table: str
    epsilon: float
    scores: dict[str, float]  # upper bounds, but a lower bound for auc
    speed_ups: dict[str, float] = field(default_factory=dict)  # over a peer, in CPU time
    cpu_seconds: float | None = None


# The first is the headline.
TARGETS = [
    Target(
        "dpctgan", "adult", 1, {"pairs": 0.016, "grid": 0.052, "auc": 0.910}, {"MST": 20, "AIM": 60}
    ),
    Target("dpctgan", "ifood", 8.5, {"pairs": 0.045, "auc": 0.87}),
    Target("aim", "adult", 1, {"grid": 0.080, "auc": 0.900}, {"AIM": 20}),
    Target("mst", "adult", 1, {"pairs": 0.050, "grid": 0.113}, {"MST": 20}),
    Target("patectgan", "adult", 3, {"pairs": 0.070}, cpu_seconds=30),
    Target("ctgan", "ifood", math.inf, {"shapes": 0.033, "auc": 0.85}, {"CTGAN": 10}),
    Target("adsgan", "pima", math.inf, {"shapes": 0.06}, cpu_seconds=10),
    Target("gan", "census_county", math.inf, {"corr": 0.10}, cpu_seconds=30),
    Target("cgan", "census_county", math.inf, {"corr": 0.10}, cpu_seconds=30),
    Target("wgan", "census_county", math.inf, {"corr": 0.10}, cpu_seconds=30),
    Target(
        "tabddpm",
        "adult",
        math.inf,
        {"shapes": 0.010, "pairs": 0.022, "auc": 0.905},
        cpu_seconds=60,
    ),
    Target("smote", "ifood", math.inf, {}),
]
