from .assay import Assay as Assay
from .audit import AuditResult as AuditResult
from .audit import audit_estimates as audit_estimates
from .dose import fit_dose_response as fit_dose_response
from .hits import z_prime as z_prime
from .settings import ResultSettings as ResultSettings
from .tally import Tally as Tally
