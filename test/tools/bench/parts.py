"""The parts of the benchmark that each fill one table of figures, in the order of its page."""

from calls import measure_calls
from critic import measure_critic
from databases import measure_databases
from error_bars import measure_error_bars
from metrics_speed import measure_metrics
from nist import measure_nist
from prediction import measure_augmentation, measure_prediction
from priors import measure_priors
from sampling import measure_sampling
from schemas import measure_schemas
from training import measure_huge, measure_training

MEASURED_PARTS = {
    "nist": measure_nist,
    "databases": measure_databases,
    "schemas": measure_schemas,
    "priors": measure_priors,
    "error-bars": measure_error_bars,
    "critic": measure_critic,
    "prediction": measure_prediction,
    "augmentation": measure_augmentation,
    "training": measure_training,
    "huge": measure_huge,
    "sampling": measure_sampling,
    "metrics": measure_metrics,
    "calls": measure_calls,
}
