from variables.models.global_variable import GlobalValue, GlobalVariable
from variables.models.stored import StoredVariable

__all__ = ["GlobalValue", "GlobalVariable", "StoredVariable"]
