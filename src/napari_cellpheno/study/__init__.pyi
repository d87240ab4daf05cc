from .cells import StudyCells as StudyCells
from .result import Study as Study
from .running import run_study as run_study
from .settings import StudySettings as StudySettings
