"""Registers the built-in detectors."""

from typing import TYPE_CHECKING

from plantwatch import hookimpl

if TYPE_CHECKING:
    from plantwatch.plugins import Register


@hookimpl
def register_detectors(register: "Register") -> None:
    from plantwatch.detectors.nsibf.settings import NsibfSettings
    from plantwatch.detectors.ssr.settings import SsrSettings

    register("residual", "plantwatch.detectors.residual.detector:Residual")
    register("limits", "plantwatch.detectors.limits.detector:Limits")
    register("ssr", "plantwatch.detectors.ssr.detector:Ssr", SsrSettings)
    register("nsibf", "plantwatch.detectors.nsibf.detector:Nsibf", NsibfSettings)
