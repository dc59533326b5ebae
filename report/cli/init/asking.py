"""Puts one question. An option answers it; failing that, the person at the terminal."""

from typing import Any

from rich.console import Console
from rich.text import Text

from signoff.errors import ConfigError, SignoffError
from signoff.inputs.messages import printable
from signoff.report.cli.init.parsing import Parse


class Asker:
    def __init__(self, options: dict[str, Any], console: Console | None) -> None:
        self.answers, self.console = dict(options), console
        self.faults: list[str] = []

    def ask(self, key: str, question: str, parse: Parse, default: str | None = None) -> Any:
        """Return the parsed answer to a question, or None for want of one.

        A default of "" makes it optional.
        """
        given = self.answers.pop(key, None)
        text = ",".join(given) if isinstance(given, list) else None if given is None else str(given)
        while True:
            if text is None:
                text = self._prompt(question, default) or default
            if default == "" and text in ("", "none"):
                return None
            try:
                if text:
                    self.answers[key] = parse(text)
                    return self.answers[key]
                fault = "This needs an answer." if self.console else question
            except (ValueError, SignoffError) as error:
                fault = str(error)
            if not self.console:
                self.faults.append(f"  --{printable(key.replace('_', '-'))}: {fault}")
                return None
            self.console.print(Text(fault, "red"))
            text = None

    def check(self, key: str, parse: Parse) -> Any:
        """Parse an option, if it is given. Its question is asked only if the option is wrong."""
        return (
            self.ask(key, f"What should --{key.replace('_', '-')} be?", parse)
            if key in self.answers
            else None
        )

    def offered(self, default: str) -> str | None:
        """Return a default only on a terminal, where a person sees it before taking it.

        A script must state it.
        """
        return default if self.console else None

    def _prompt(self, question: str, default: str | None) -> str:
        if not self.console:
            return ""
        hint = "" if default is None else f" [{printable(default) or 'none'}]"
        try:
            return self.console.input(Text.assemble((question, "bold"), (hint, "dim"), " ")).strip()
        except EOFError:
            raise ConfigError("The questions were cut short, and nothing was written.") from None
