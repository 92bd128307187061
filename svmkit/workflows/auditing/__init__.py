"""Finding the rows whose labels are likeliest to be wrong."""

from svmkit.workflows.auditing.auditor import Audit, audit, audit_dataset

__all__ = ["Audit", "audit", "audit_dataset"]
