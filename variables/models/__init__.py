from variables.models.global_variable import DeletedGlobal, GlobalValue, GlobalVariable
from variables.models.grant import Grant, PermissionRequest
from variables.models.stored import StoredVariable

__all__ = ["DeletedGlobal", "GlobalValue", "GlobalVariable", "Grant", "PermissionRequest", "StoredVariable"]
