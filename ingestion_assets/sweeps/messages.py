"""What a sweep says of itself, with no secret in it."""

from sqlalchemy.exc import DBAPIError

from resources.database.engine import describe_database_error
from resources.errors import IngestError, SweepError, is_rejection
from resources.explaining import explain_error
from resources.redaction import shorten
from resources.settings.source import Credential, Partition


def make_safe(credential: Credential, text: str) -> str:
    return shorten(credential.secrets.conceal(text), 1000)


def explain_failure(
    error: Exception, partition: Partition, page: int, credential: Credential, is_dry_run: bool
) -> IngestError:
    if isinstance(error, DBAPIError):
        error = SweepError(f"PostgreSQL could not save it: {describe_database_error(error)}.")
    sentences = [f"{partition}, page {page}:", explain_error(error, credential.secrets)]
    if is_rejection(error) and credential.variables:
        sentences.append(f"The credential is in {' and '.join(credential.variables)}.")
    if page > 1 and not is_dry_run:
        sentences.append("Earlier pages are saved, and the next run resumes here.")
    # The error is reused for its type. Its traceback is dropped, as the frames hold secrets.
    failure = error if isinstance(error, IngestError) else SweepError()
    failure.args = (" ".join(sentences),)
    failure.__cause__ = failure.__context__ = failure.__traceback__ = None
    return failure
