"""Carries a corpus from one search to the next. It is a cache: git ignores it, and losing it loses no finding."""

import contextlib
import hashlib
import json
from collections.abc import Iterator

from opsuite.cases.domain import Domain
from opsuite.database.files import read_json
from opsuite.errors import InputError
from opsuite.program import records
from opsuite.session.corpus import Corpus, Saved
from opsuite.triage.ledger import Ledger


@contextlib.contextmanager
def kept_corpus(ledger: Ledger, filters: Domain) -> Iterator[Corpus]:
    """Each backend and set of filters has its own, since a search can vary only the cases that it may draw."""
    database, environment, saved = ledger.database, ledger.environment, None
    digest = hashlib.sha256(json.dumps(filters.to_json()).encode()).hexdigest()[:8]
    name = f"corpus/{environment.backend}-{digest}.json"
    if (path := database.path_of(name)).exists():
        try:
            saved = records.decode(Saved, read_json(path), "the corpus")
        except InputError as error:
            ledger.warn(f"{path} is skipped, and will be replaced: {error}")
    yield (corpus := Corpus(environment.jax, saved))
    ledger.write(lambda: database.write("corpus/.gitignore", "*\n"))
    ledger.write(lambda: database.write(name, json.dumps(records.encode(corpus.saved()))))
