"""A data contract (Open Data Contract Standard, ODCS 3) is read as a rule set, and written back."""

from fcd.contracts.reading import rules_of_contract
from fcd.contracts.writing import ContractExport, contract_of

__all__ = ["ContractExport", "contract_of", "rules_of_contract"]
