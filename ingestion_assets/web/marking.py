"""The pages of marking: the deliveries, a delivery with its verdicts, and a code with its history."""

from starlette.responses import Response

from ingestion_assets.marking.deliveries.report import write_report
from ingestion_assets.marking.deliveries.verdicts import Verification
from ingestion_assets.marking.deliveries.verification import read_verification
from ingestion_assets.marking.dossier import read_dossier
from ingestion_assets.marking.imports.importer import Import, get_import
from ingestion_assets.operations.problems.model import Job
from ingestion_assets.web.visit import PageError, Visit, send_workbook
from resources.errors import BadRecordError, ConfigError
from resources.registry.settings import CodeRules

_CODES_ON_A_PAGE = 100


def list_deliveries(visit: Visit) -> Response:
    return visit.render("deliveries.html", deliveries=visit.read_stretch("page", "pages/list_deliveries"))


def show_delivery(visit: Visit) -> Response:
    subject, verification = _find_delivery(visit)
    verdicts = sorted(verification.verdicts, key=lambda verdict: verdict.passes) if verification else []
    tallies = sorted(verification.tallies, key=lambda tally: not tally.differs) if verification else []
    codes, lines = visit.choose_stretch("codes", _CODES_ON_A_PAGE), visit.choose_stretch("scan")
    return visit.render(
        "delivery.html",
        subject=subject,
        verification=verification,
        verdicts=codes.fill(verdicts[codes.offset :]),
        tallies=lines.fill(tallies[lines.offset :]),
        verifications=visit.read_stretch("checks", "pages/list_verifications", import_id=subject.import_id),
        job=Job("verify_delivery", {"import_id": subject.import_id}),
    )


def download_report(visit: Visit) -> Response:
    subject, verification = _find_delivery(visit)
    if verification is None:
        raise PageError(404, "It has not been verified", "There is no report until it is.")
    return send_workbook(f"delivery {subject.import_id}", lambda path: write_report(path, [verification]))


def _find_delivery(visit: Visit) -> tuple[Import, Verification | None]:
    try:
        with visit.engine.connect() as connection:
            subject = get_import(connection, visit.get_number("id") or 0)
    except ConfigError:
        raise PageError(404, "There is no such delivery", "Its import may have been undone. See Deliveries.") from None
    wanted = visit.get_number("verification")
    verification = read_verification(visit.engine, subject.import_id, wanted)
    if wanted and not verification:
        raise PageError(404, "There is no such verification", "The delivery's page lists those that it has had.")
    return subject, verification


def show_code(visit: Visit) -> Response:
    """With no code, those that need a look."""
    if not (text := visit.get("q").strip()):
        lists = {"errors": "list_code_errors", "warnings": "list_code_warnings", "refusals": "list_refusals"}
        stretches = {name: visit.read_stretch(name, f"pages/{statement}") for name, statement in lists.items()}
        return visit.render("codes.html", text="", mistake=None, **stretches)
    try:
        dossier = read_dossier(visit.engine, m.settings if (m := visit.config.marking) else CodeRules(), text)
    except BadRecordError as error:
        return visit.render("codes.html", 400, text=text, mistake=f"That is {error}.")
    except ConfigError as error:
        return visit.render("codes.html", 404, text=text, mistake=str(error))
    contents, history = visit.choose_stretch("contents", _CODES_ON_A_PAGE), visit.choose_stretch("history")
    return visit.render(
        "code.html",
        text=text,
        dossier=dossier,
        contents=contents.fill(dossier.contents[contents.offset :]),
        history=history.fill(dossier.history[::-1][history.offset :]),
    )
