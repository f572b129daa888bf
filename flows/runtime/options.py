"""Options that several flows take. One model gives the command line and the validation."""

import os
from pathlib import Path
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, DirectoryPath, Field, field_validator

DEFAULT_WORKSPACE = "PDM_WORKSPACE"  # how `up` hands its workspace to the deployments


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")
    trains: ClassVar[bool] = False  # as a rule, so that workers are worth preparing at once

    workspace: Path = Field(
        Path(os.environ.get(DEFAULT_WORKSPACE, "workspace")),
        description="folder for the lake, stores and reports",
    )
    scheduler: str | None = Field(
        os.environ.get("PDM_SCHEDULER") or None,
        description="address of an existing Dask cluster; without one, a local one is started",
    )

    @field_validator("scheduler")
    @classmethod
    def _can_reach_prefect(cls, address: str | None) -> str | None:
        host = address and urlsplit(f"//{address.rpartition('//')[2]}").hostname
        if host not in (None, "localhost", "127.0.0.1", "::1") and not os.getenv("PREFECT_API_URL"):
            raise ValueError("workers on other hosts need PREFECT_API_URL, a server they can reach")
        return address

    def workspace_folder(self) -> Path:
        return self.workspace

    def sources(self) -> list[Path]:
        """The folders that the flow will ingest."""
        return []


class SourceOptions(Options):
    source: DirectoryPath = Field(description="a machine's folder, or a folder of those")
    settle_seconds: int = Field(
        0, ge=0, description="leave a file for the next run if it was written this recently"
    )

    def sources(self) -> list[Path]:
        return [self.source]


class TrainingOptions(Options):
    trains: ClassVar[bool] = True

    profile: Literal["default", "paper", "quick"] = Field(
        "default", description="our best recipes, the papers' as published, or a small budget"
    )
    seed: int = Field(0, ge=0, lt=2**31, description="the same seed gives the same results")
    repeats: int | None = Field(
        None, ge=1, le=1000, description="seeds behind each score; by default the profile's number"
    )
