"""One recipe on many scans or frames. A run that is killed resumes where it stopped."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_qpai.core.errors import QpaiError, WouldReplace
from napari_qpai.core.files import guard, is_among
from napari_qpai.core.progress import Cancelled, Progress, part, silent
from napari_qpai.io.formats import format_of, stem
from napari_qpai.io.read import is_readable
from napari_qpai.quantification.models import MODELS, NETWORK, file_sha256
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.workflows.analysis import adapt, analyse, is_own_scan, read_input
from napari_qpai.workflows.cluster import map_jobs
from napari_qpai.workflows.mask_files import ROLES, with_mask_files
from napari_qpai.workflows.own_files import is_own
from napari_qpai.workflows.raw import series_length
from napari_qpai.workflows.recipe import Recipe, Source, scan_sha256
from napari_qpai.workflows.regions import AnyRegion
from napari_qpai.workflows.results import RECIPE, STATISTICS, remove_unfinished, write_results
from napari_qpai.workflows.statistics import selection_notes
from napari_qpai.workflows.study import Failure, check_summaries, write_failures, write_study
from napari_qpai.workflows.study_folders import Member, homes, members
from napari_qpai.workflows.turns import sole_use

STUDY = "study.toml"


class ScanJob(NamedTuple):
    path: Path
    frame: int | None
    folder: Path
    mask_files: dict[str, Path]


class Study(NamedTuple):
    computed: int
    resumed: int
    """How many an earlier run had finished."""
    failures: list[Failure]
    outdated: int = 0
    """How many of the study's results another recipe or model gave. They stay in the table, with a note."""
    notes: Sequence[str] = ()
    """What the table says about the kept voxels, and of which scans."""

    def __str__(self) -> str:
        counts = (
            (self.computed, "quantified"),
            (self.resumed, "already done"),
            (len(self.failures), "failed"),
            (self.outdated, "kept from an earlier recipe or model"),
        )
        return ", ".join(f"{count} {state}" for count, state in counts if count)


def check_study(scans: Path, recipe: Recipe, out: Path, overwrite: bool = False, inputs: Sequence[Path] = ()) -> None:
    """Refuse a folder that holds anything but this study, unless asked to replace it."""
    if recipe.device is None:
        raise QpaiError("The recipe names no device.")
    if not scans.exists():
        raise QpaiError(f"{scans} does not exist.")
    if out.resolve() == (scans if scans.is_dir() else scans.parent).resolve():
        raise QpaiError(f"{out} holds the scans. Give the results a folder of their own.")
    if (out / STUDY).exists():
        if not _is_recipe(out / STUDY, _absolute(recipe)):
            guard([out / STUDY], inputs, overwrite=True, is_own=is_own)
            if not overwrite:
                raise WouldReplace(
                    f"{out} holds a study with another recipe. Choose another folder, or use --overwrite."
                )
    elif not overwrite and any(not path.name.startswith(".") and path.suffix != ".toml" for path in out.glob("*")):
        raise WouldReplace(f"{out} is not empty. Choose another folder, or use --overwrite.")


def _is_recipe(path: Path, recipe: Recipe) -> bool:
    try:
        return _absolute(Recipe.load(path)).same_numbers(recipe)
    except QpaiError:
        return False


def run_batch(
    scans: Path,
    recipe: Recipe,
    out: Path,
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    inputs: Sequence[Path] = (),
    progress: Progress = silent,
) -> Study:
    """Quantify every frame of every scan in a folder, or of one file. A bad scan fails alone.

    The scans of earlier batches stay in the study. `inputs` are files to leave alone, such as the recipe's.
    """
    with sole_use(str(out.resolve()), out, wait_seconds=1):
        check_study(scans, recipe, out, overwrite, inputs)
        recipe, out, inputs = _absolute(recipe), out.resolve(), [path.absolute() for path in inputs]
        planned, failures = _plan(scans.resolve(), recipe, out, part(progress, 0, 0.02))
        frames = {each.folder: each.frame for each in members(out)} | {job.folder: job.frame for job in planned}
        check_summaries(out, list(frames.values()), inputs)
        if not (out / STUDY).exists():
            recipe.save(out / STUDY)
        outcomes = {}
        for job, outcome in map_jobs(
            partial(_run_job, recipe, overwrite, inputs),
            planned,
            scheduler=scheduler,
            jobs=jobs,
            on_error=_failure,
            progress=part(progress, 0.02, 0.95),
        ):
            outcomes[job.folder] = outcome
        failures += [outcome for job in planned if isinstance(outcome := outcomes[job.folder], Failure)]
        done = {job.folder for job in planned if not isinstance(outcomes[job.folder], Failure)}
        write_failures(failures, {job.path for job in planned}, out)
        outdated: set[Path] = set()
        notes: list[str] = []
        if done:  # otherwise the study stays as it was
            if is_own(out / STUDY) and not is_among(out / STUDY, inputs):
                recipe.save(out / STUDY)
            study, hashes = _current(members(out), planned, done), _model_hashes(recipe)
            outdated = {each.folder for each in study if each.folder not in done and not _follows(each, recipe, hashes)}
            notes = selection_notes(write_study(study, outdated, recipe, out, part(progress, 0.95, 1)), "scan")
    computed = sum(outcomes[folder] is True for folder in done)
    return Study(computed, len(done) - computed, failures, len(outdated), notes)


def _current(found: list[Member], planned: list[ScanJob], done: set[Path]) -> list[Member]:
    """Each frame once, under the path that its scan has now, and without the frames that a scan no longer has."""
    paths = {job.folder: job.path for job in planned}
    redone = {member.home for member in found if member.folder in done}
    kept = (
        member._replace(scan=paths.get(member.folder, member.scan))
        for member in found
        if member.folder in paths or member.home not in redone
    )
    by_frame = {(member.scan, member.frame or 0): member for member in kept}
    return [by_frame[key] for key in sorted(by_frame)]


def _follows(member: Member, recipe: Recipe, model_hashes: set[str]) -> bool:
    """Whether this recipe gave the results, apart from the scan's own outline and files of masks."""

    def is_from_file(items: Sequence[AnyRegion], role: str) -> bool:
        return [(item.kind, item.name) for item in items] == [("labels", role)]

    made = Recipe.load(member.folder / RECIPE)
    own = {role: items for role, items in made.masks if role == "tissue" or is_from_file(items, role)}
    regions = made.regions if is_from_file(made.regions, "regions") else recipe.regions
    same = made.same_numbers(recipe.but(scan=made.scan, masks=own, regions=regions))
    return same and made.result.model_sha256 in model_hashes


def _absolute(recipe: Recipe) -> Recipe:
    model = recipe.quantify.model
    return recipe.updated(quantify=QuantifySettings(model=model and model.resolve()))


def _plan(scans: Path, recipe: Recipe, out: Path, progress: Progress) -> tuple[list[ScanJob], list[Failure]]:
    beside = sorted((scans if scans.is_dir() else scans.parent).iterdir())
    masks = _mask_files(beside)
    paths = [path for path in beside if _is_scan(path, out)] if scans.is_dir() else [scans]
    if not paths:
        raise QpaiError(f"{scans} holds no scan in a format that can be read.")
    planned, failures = [], []
    for index, (path, folder) in enumerate(sorted(homes(paths, out, recipe).items())):
        progress(index / len(paths), "Listing the scans")
        try:
            count = series_length(path, recipe.read, recipe.device, recipe.reconstruct)
        except Exception as error:
            failures.append(_failure(ScanJob(path, None, folder, {}), error))
            continue
        frames: dict[int | None, Path] = {None: folder}
        if count:
            frames = {frame: folder / f"frame_{frame:04}" for frame in range(count)}
        own = masks.get(stem(path), {})
        planned += [ScanJob(path, frame, place, own) for frame, place in frames.items()]
    return planned, failures


def _is_scan(path: Path, out: Path) -> bool:
    holds_results = path == out or (path / STATISTICS).exists()
    return not holds_results and is_readable(path) and Path(stem(path)).suffix[1:] not in ROLES


def _mask_files(paths: Iterable[Path]) -> dict[str, dict[str, Path]]:
    """By scan and role: mouse.tissue.tif is the outline of mouse.tif."""
    found: dict[str, dict[str, Path]] = {}
    for path in paths:
        scan, _, role = stem(path).rpartition(".")
        if role in ROLES and format_of(path):
            found.setdefault(scan, {})[role] = path
    return found


def _run_job(
    recipe: Recipe, overwrite: bool, inputs: Sequence[Path], job: ScanJob, progress: Progress
) -> bool | Failure:
    """Whether there was anything to do. It is safe to repeat, as results appear whole or not at all."""
    scan = read_input(job.path, recipe, part(progress, 0, 0.3))
    files = job.mask_files
    if files and is_own_scan(recipe, scan):  # what was marked on this very scan outranks its files
        files = {role: path for role, path in files.items() if not getattr(recipe.masks, role, ())}
    recipe = with_mask_files(adapt(recipe, scan), scan, files)
    recipe = recipe.but(scan=Source(path=job.path, frame=job.frame, sha256=scan_sha256(scan, job.frame)))
    if (job.folder / RECIPE).exists():
        earlier = Recipe.load(job.folder / RECIPE)
        whole = all((job.folder / file).exists() for file in (*earlier.result.files, STATISTICS))
        same = earlier.same_numbers(recipe) and earlier.result.model_sha256 in _model_hashes(recipe)
        if same and whole:
            return False
        if not (overwrite or same):
            raise QpaiError(
                "The scan, its masks, the model or the recipe changed after its results were made. Use --overwrite."
            )
    analysis = analyse(scan, recipe, part(progress, 0.3, 0.9))
    inputs = (*inputs, *job.mask_files.values())
    write_results(analysis, job.folder, overwrite=True, progress=part(progress, 0.9, 1), inputs=inputs)
    remove_unfinished(job.folder)
    return True


def _model_hashes(recipe: Recipe) -> set[str]:
    """Of the models that the recipe may use now. A resumed study must not mix them with earlier ones."""
    return set(map(file_sha256, [recipe.quantify.model, NETWORK] if recipe.quantify.model else MODELS.glob("*.npz")))


def _failure(job: ScanJob, error: BaseException) -> Failure:
    if isinstance(error, Cancelled | KeyboardInterrupt):
        raise error
    cause = str(error) if isinstance(error, QpaiError) else f"{type(error).__name__}: {error}"
    return Failure(job.path.name, job.frame, " ".join(cause.split()), job.path.parent)
