"""Options that several flows take. One model gives the command line and the validation."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, DirectoryPath, Field


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    workspace: Path = Field(
        Path("workspace"), description="folder for the lake, stores and reports"
    )
    scheduler: str | None = Field(
        None, description="address of an existing Dask cluster; by default a local one is started"
    )

    def workspace_folder(self) -> Path:
        return self.workspace


class SourceOptions(Options):
    source: DirectoryPath = Field(description="a machine's folder, or a folder of those")


class TrainingOptions(Options):
    profile: Literal["default", "paper", "quick"] = Field(
        "default", description="our best recipes, the papers' as published, or a small budget"
    )
    seed: int = Field(0, ge=0, lt=2**31, description="the same seed gives the same results")
    repeats: int | None = Field(
        None, ge=1, le=1000, description="seeds behind each score; by default the profile's number"
    )
