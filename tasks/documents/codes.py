"""The codes that name DTPs, activities, loops and templates."""

import re
from typing import Annotated

from pydantic import AfterValidator

from workspaces.spec import documented

CODE = "[!-~]{1,64}"


def check_code(code: str) -> str:
    if not re.fullmatch(CODE, code) or re.search(r"""[=|,'"/\\:*?<>]""", code):
        raise ValueError(
            f"{code!r} is not a valid code. Use 1 to 64 ASCII characters, "
            "with no space and none of = | , ' \" / \\ : * ? < >"
        )
    return code


Code = Annotated[str, AfterValidator(check_code), documented(CODE)]
