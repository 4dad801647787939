"""The parts of the benchmark that each fill one table of figures."""

from augmentation import measure_augmentation
from critic import measure_critic
from gans import measure_gans
from metrics_speed import measure_metrics
from schemas import measure_schemas
from speed import measure_calls, measure_sampling, measure_scale, measure_threads

MEASURED_PARTS = {
    "critic": measure_critic,
    "gans": measure_gans,
    "augmentation": measure_augmentation,
    "threads": measure_threads,
    "sampling": measure_sampling,
    "scale": measure_scale,
    "schemas": measure_schemas,
    "metrics": measure_metrics,
    "calls": measure_calls,
}
