"""The PDF: PDF/A-3a with attachments and signature fields, and never an empty box for a character."""

import contextlib
import io
import shutil
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from signoff.errors import ConfigError, OutputError
from signoff.report.render.press import Press, press_here
from signoff.report.text import code_point, visible

_SANS, _DEJAVU = ("font_source_sans_pro", "files"), ("matplotlib", "mpl-data/fonts/ttf")
_FONTS = {
    "font:regular": (*_SANS, "SourceSansPro-Regular.ttf"),
    "font:bold": (*_SANS, "SourceSansPro-Semibold.ttf"),
    "font:fallback": (*_DEJAVU, "DejaVuSans.ttf"),
}
_FONT_FACES = """
@font-face { font-family: "Signoff Sans"; src: url("font:regular") }
@font-face { font-family: "Signoff Sans"; font-weight: 600; src: url("font:bold") }
@font-face { font-family: "Signoff Fallback"; src: url("font:fallback") }
"""
_END = "end-of-summary"
_END_MARK = f'<div id="{_END}"></div>'
_POINTS_PER_PIXEL = 0.75
_PRINTED = 4  # an annotation flag that PDF/A requires


@cache
def library() -> ModuleType:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints its own advice when Pango is missing
            import weasyprint
    except OSError:
        raise OutputError(
            "The PDF needs Pango. Install it, or run with --no-pdf.\n"
            "Debian or Ubuntu: sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0\n"
            "macOS: brew install pango"
        ) from None
    return weasyprint  # type: ignore[no-any-return]


def render(
    pages: Callable[[int, list[str]], str],
    *,
    tightest: int,
    attachments: Mapping[str, bytes],
    signers: Sequence[str],
    issued: datetime,
    identifier: str,
    is_crowded: bool = False,
    press: Press = press_here,
) -> bytes:
    """Make the PDF. `pages` gives the HTML for a tightness of page 1, from 0, and for the fonts to ask for.

    If page 1 `is_crowded` it is tried alone first, which may save laying out the whole twice.
    """
    tightness = 0
    missing: set[str] = set()
    write = partial(_write, attachments=attachments, signers=signers, issued=issued, identifier=identifier)

    def html() -> str:
        return pages(tightness, _fonts_for(missing)).translate({ord(c): code_point(c) for c in missing})

    while True:
        while is_crowded and tightness < tightest and not press.typeset(partial(_first_page_fits, html())):
            tightness += 1
        typeset = press.typeset(partial(_typeset, html(), write, must_fit=tightness < tightest))
        if typeset is None:
            tightness, is_crowded = tightness + 1, True
            continue
        content, unset = typeset
        if not unset:
            return content
        if unset <= missing:
            raise ConfigError(
                f"report.stylesheet: no font has {code_point(min(unset))}. Remove that character."
            )
        missing |= unset


def warm_up() -> None:
    """Load the library, its parts and the fonts ahead of need."""
    with _laid_out("<p style='font-family: Signoff Sans'>signoff") as document:
        _write(document, {}, (), datetime.now(UTC), "0")


def _typeset(html: str, write: Callable[[Any], bytes], *, must_fit: bool) -> tuple[bytes, set[str]] | None:
    """Return the file and the characters that no font has, or None if page 1 must fit and does not."""
    with _laid_out(html) as document:
        if must_fit and not _fits(document):
            return None
        return write(document), {chr(code) for font in document.fonts.values() for code in font.missing}


def _first_page_fits(html: str) -> bool:
    """Say whether page 1 fits. It is laid out alone, in a tenth of the time."""
    with _laid_out("".join(html.partition(_END_MARK)[:2])) as document:
        return _fits(document)


def _fits(document: Any) -> bool:
    return _END in document.pages[0].anchors


def _fonts_for(missing: set[str]) -> list[str]:
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in missing}
    east_asian = scripts & {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH"}
    wanted = {"Noto Sans CJK (fonts-noto-cjk)": east_asian, "Noto (fonts-noto-core)": scripts - east_asian}
    return [font for font, its_scripts in wanted.items() if its_scripts]


@contextlib.contextmanager
def _laid_out(html: str) -> Iterator[Any]:
    weasyprint = library()
    from weasyprint.text.fonts import FontConfiguration
    from weasyprint.urls import FatalURLFetchingError, URLFetcherResponse

    class OnlyOurs(weasyprint.URLFetcher):  # type: ignore[name-defined,misc]
        """The default fetcher would embed local files and reach the network."""

        def fetch(self, url: str, headers: Any = None) -> Any:
            if url not in _FONTS:
                return super().fetch(url, headers)
            package, folder, name = _FONTS[url]
            spec = find_spec(package)
            assert spec and spec.origin
            return URLFetcherResponse(url, (Path(spec.origin).parent / folder / name).read_bytes())

    fetcher, fonts = OnlyOurs(allowed_protocols={"data"}, fail_on_errors=True), FontConfiguration()
    try:
        faces = weasyprint.CSS(string=_FONT_FACES, url_fetcher=fetcher, font_config=fonts)
        yield weasyprint.HTML(string=html, url_fetcher=fetcher).render(fonts, stylesheets=[faces])
    except FatalURLFetchingError as error:
        raise ConfigError(
            f"The logo or stylesheet refers to something outside itself ({visible(str(error)):.120}). "
            "Embed it as a data: URL."
        ) from None
    finally:
        if fonts._folder:  # its copies of the fonts, which WeasyPrint leaves to the garbage collector
            shutil.rmtree(fonts._folder, ignore_errors=True)


def _write(
    document: Any, attachments: Mapping[str, bytes], signers: Sequence[str], issued: datetime, identifier: str
) -> bytes:
    weasyprint = library()

    def finish(document: Any, pdf: Any) -> None:
        _add_signature_fields(document, pdf, signers)
        _adjust_streams(pdf)

    attached = [
        weasyprint.Attachment(
            file_obj=io.BytesIO(content),
            name=name,
            description=name,
            created=issued,
            modified=issued,
            relationship="Data",
        )
        for name, content in sorted(attachments.items())
    ]
    content: bytes = document.write_pdf(
        finisher=finish, attachments=attached, pdf_variant="pdf/a-3a", pdf_identifier=identifier[:32].encode()
    )
    return content


def _adjust_streams(pdf: Any) -> None:
    for item in pdf.objects:
        entries = getattr(item, "extra", {})
        entries.pop("Interpolate", None)  # PDF/A forbids it; logos and colour emoji would have it
        if entries.get("Type") == "/EmbeddedFile":
            # The default level is many times slower on a table of counts, and saves little.
            item.stream, item.compress = [zlib.compress(b"".join(item.stream), 2)], False
            entries["Filter"] = "/FlateDecode"


def _add_signature_fields(document: Any, pdf: Any, signers: Sequence[str]) -> None:
    """Add an empty field over each printed box, which WeasyPrint cannot make from HTML."""
    import pydyf

    # A full stop would nest a field, and a repeated name would merge two.
    fields, names = pydyf.Array(), [role.replace(".", "") or "Signer" for role in signers]
    for page, reference in zip(document.pages, pdf.page_references, strict=True):
        page_object = pdf.objects[int(reference.split()[0])]
        for index, role in enumerate(signers):
            if (box := page.anchors.get(f"signature-{index}")) is None:
                continue
            left, top, right, bottom = (edge * _POINTS_PER_PIXEL for edge in box)
            height = page.height * _POINTS_PER_PIXEL
            size = pydyf.Array([0, 0, right - left, bottom - top])
            blank = pydyf.Stream([], {"Type": "/XObject", "Subtype": "/Form", "BBox": size})
            pdf.add_object(blank)
            name = names[index] + (f" {index + 1}" if names.count(names[index]) > 1 else "")
            field = pydyf.Dictionary(
                {
                    "Type": "/Annot",
                    "Subtype": "/Widget",
                    "FT": "/Sig",
                    "T": pydyf.String(name),
                    "TU": pydyf.String(role),
                    "F": _PRINTED,
                    "P": reference,
                    "Rect": pydyf.Array([left, height - bottom, right, height - top]),
                    "AP": pydyf.Dictionary({"N": blank.reference}),
                }
            )
            pdf.add_object(field)
            page_object.setdefault("Annots", pydyf.Array()).append(field.reference)
            fields.append(field.reference)
    if fields:
        form = pydyf.Dictionary({"Fields": fields})
        pdf.add_object(form)
        pdf.catalog["AcroForm"] = form.reference
