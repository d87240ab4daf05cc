from .settings import ResultSettings as ResultSettings
from .stats.assay import Assay as Assay
from .stats.audit import AuditResult as AuditResult
from .stats.audit import audit_estimates as audit_estimates
from .stats.counts import Tally as Tally
from .stats.dose_response import fit_dose_response as fit_dose_response
from .stats.hits import z_prime as z_prime
