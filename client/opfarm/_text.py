"""Text from files and servers, made fit to show."""


def plain(text: str) -> str:
    """One line with no control codes, which a terminal or an XML parser would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
