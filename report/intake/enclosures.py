"""What an organisation encloses: the model's file, which is hashed, and its own sections' text.

Both are put into the settings, so the record carries them and its digest covers them.
"""

import hashlib
from pathlib import Path

from signoff.errors import ConfigError
from signoff.inputs.config.schema import MAX_SECTION, Config, Model, OwnSection
from signoff.inputs.dataset import SourceFile
from signoff.report.record.manifest import source_file


def with_enclosures(settings: Config, base: Path) -> tuple[Config, tuple[SourceFile, ...]]:
    """Return the settings with the model's hash and the sections' text, and the files read for those."""
    model, artifact = _hashed(settings.model, base)
    read = [_with_text(section, base) for section in settings.report.section]
    style = settings.report.model_copy(update={"section": tuple(section for section, _ in read)})
    files = filter(None, [artifact, *(file for _, file in read)])
    return settings.model_copy(update={"model": model, "report": style}), tuple(files)


def _hashed(model: Model, base: Path) -> tuple[Model, SourceFile | None]:
    if model.artifact is None:
        return model, None
    path = base / model.artifact
    try:
        _refuse_all_but_files(path, "model.artifact", "Name the file of weights, or pack the model into one.")
        file = source_file(path)
    except OSError as error:
        raise ConfigError(f"model.artifact: {path}: {error.strerror}. Check the path.") from None
    if model.sha256 not in (None, file.sha256):
        raise ConfigError(
            f"model.artifact: {path} has the SHA-256 {file.sha256}, not the stated one. "
            "Give the file that was scored, or correct sha256."
        )
    return model.model_copy(update={"sha256": file.sha256}), file


def _with_text(section: OwnSection, base: Path) -> tuple[OwnSection, SourceFile | None]:
    if section.file is None:
        return section, None
    path = base / section.file
    where = f"report.section: {path}"
    try:
        _refuse_all_but_files(path, "report.section", "Name a Markdown file.")
        if path.stat().st_size > MAX_SECTION:
            raise ConfigError(
                f"{where} is larger than {MAX_SECTION // 1000} kB. "
                "Shorten it, and file the rest with `signoff archive --attach`."
            )
        content = path.read_bytes()
        # A checkout on Windows must give the same digest.
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise ConfigError(f"{where}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{where} is not UTF-8 text. Save it as Markdown in UTF-8.") from None
    if not text.strip():
        raise ConfigError(f"{where} is empty. Write the section, or remove it from the configuration.")
    file = SourceFile(path.name, len(content), hashlib.sha256(content).hexdigest())
    return section.model_copy(update={"file": None, "text": text}), file


def _refuse_all_but_files(path: Path, key: str, remedy: str) -> None:
    """Refuse a path that is there but is no file. Reading a pipe or a device might never end."""
    if path.exists() and not path.is_file():
        raise ConfigError(f"{key}: {path} is {'a folder' if path.is_dir() else 'not a file'}. {remedy}")
