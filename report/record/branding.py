"""An organisation's logo and stylesheet. A report folder keeps copies, so it can be rendered again."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Style

LOGOS = {"logo.svg": "image/svg+xml", "logo.png": "image/png", "logo.jpg": "image/jpeg"}
STYLESHEET = "style.css"
MAX_BYTES = 500_000  # keeps the PDF under 5 MB


@dataclass(frozen=True)
class Branding:
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def logo_url(self) -> str | None:
        name = next((name for name in LOGOS if name in self.files), None)
        return name and f"data:{LOGOS[name]};base64,{base64.b64encode(self.files[name]).decode()}"

    @property
    def stylesheet(self) -> str:
        """Return the stylesheet's text, with no way to close the <style> element around it."""
        return self.files.get(STYLESHEET, b"").decode("utf-8-sig").replace("</", "<\\/")


def read_branding(style: Style, base: Path) -> Branding:
    files = {}
    if style.logo:
        name = "logo" + Path(style.logo).suffix.lower().replace("jpeg", "jpg")
        if name not in LOGOS:
            raise ConfigError(f"report.logo: {style.logo!r} is not an SVG, PNG or JPEG file. Convert it.")
        files[name] = _read(base / style.logo, "logo")
    if style.stylesheet:
        files[STYLESHEET] = _read(base / style.stylesheet, "stylesheet")
        try:
            files[STYLESHEET].decode()
        except UnicodeDecodeError:
            raise ConfigError(
                f"report.stylesheet: {style.stylesheet!r} is not UTF-8. Save it as that."
            ) from None
    return Branding(files)


def _read(path: Path, key: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(
                f"report.{key}: {path} is larger than {MAX_BYTES // 1000} kB. Use a smaller file."
            )
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"report.{key}: {path}: {error.strerror}. Check the path.") from None
