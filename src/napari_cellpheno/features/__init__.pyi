from .columns import feature_columns as feature_columns
from .families import families_for as families_for
from .families import family_costs as family_costs
from .measure import measure_cells as measure_cells
from .settings import FEATURE_VERSION as FEATURE_VERSION
from .settings import FeatureSettings as FeatureSettings
from .slf_sets import FEATURE_SETS as FEATURE_SETS
from .slf_sets import feature_set as feature_set
