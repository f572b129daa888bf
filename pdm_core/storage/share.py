"""A workspace's own folder in a store that several workspaces use.

    STORE/ID/owner.json  which workspace writes here
    STORE/ID/lake/, STORE/ID/datasets/

A copy of a workspace knows the same ID, and the workspace's lock cannot keep the two apart. So
each writer leaves its path and a new token in owner.json, and writes only if it finds its own.
"""

import json
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pdm_core.storage.files import write_text
from pdm_core.storage.s3 import S3Path


@dataclass(frozen=True)
class Share:
    store: str
    id: str
    token: str
    last_token: str = ""  # still in the store if a run was killed before it could sign

    @classmethod
    def new(cls, store: S3Path) -> Self:
        return cls(str(store), secrets.token_hex(8), secrets.token_hex(8))

    @property
    def root(self) -> S3Path:
        return S3Path.parse(f"{self.store}/{self.id}")

    def owner(self) -> dict[str, str]:
        try:
            return json.loads((self.root / "owner.json").read_bytes())
        except FileNotFoundError as error:
            raise FileNotFoundError(
                f"{error}, though this workspace keeps its lake there; check AWS_ENDPOINT_URL"
            ) from None

    def renewed(self, workspace: Path) -> Self | None:
        """The share with its next token, or None if another copy of the workspace owns it."""
        owner = self.owner()
        if owner["workspace"] != str(workspace) or owner["token"] not in (
            self.token,
            self.last_token,
        ):
            return None
        return replace(self, token=secrets.token_hex(8), last_token=owner["token"])

    def sign(self, workspace: Path) -> None:
        owner = {"workspace": str(workspace), "token": self.token}
        write_text(self.root / "owner.json", json.dumps(owner))
