"""Bring the catalogues in src/trunkline/locales into step with the source. New sentences are left empty."""

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import write_po

from trunkline.core.translation import FOLDER, LANGUAGES, read_catalogue

KEYWORDS = {"_": None, "lazy": None, "ngettext": (1, 2)}
DOMAINS = {
    "messages": [("**.py", "python"), ("**.html", "jinja2")],
    "browser": [("**.js", "javascript")],
}
OPTIONS = {"**.js": {"parse_template_string": True, "jsx": False}}


def sentences(domain: str) -> Catalog:
    found = Catalog()
    for path, _line, message, *_rest in extract_from_dir(FOLDER.parent, DOMAINS[domain], OPTIONS, KEYWORDS):
        found.add(message, locations=[(path, None)])
    return found


def update(domain: str) -> None:
    template = sentences(domain)
    for language in LANGUAGES[1:]:
        catalogue = read_catalogue(language, domain)
        catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
        for message in catalogue:
            # Babel takes the % of "{share}%" for a placeholder.
            message.flags.discard("python-format")
        with (FOLDER / language / f"{domain}.po").open("wb") as file:
            write_po(file, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)


if __name__ == "__main__":
    for name in DOMAINS:
        update(name)
