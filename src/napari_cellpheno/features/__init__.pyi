from .columns import feature_columns as feature_columns
from .measure import measure_cells as measure_cells
from .settings import FEATURE_VERSION as FEATURE_VERSION
from .settings import FeatureSettings as FeatureSettings
