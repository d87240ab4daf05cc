from .columns import feature_columns as feature_columns
from .location.slf_sets import FEATURE_SETS as FEATURE_SETS
from .location.slf_sets import feature_set as feature_set
from .measure import measure_cells as measure_cells
from .registry import families_for as families_for
from .registry import family_costs as family_costs
from .settings import FEATURE_VERSION as FEATURE_VERSION
from .settings import FeatureSettings as FeatureSettings
