"""Every setting, with its default, its limits and a line on what it does."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

FORMAT_VERSION = 3
PRESET_NAMES = ("auto", "minilm", "granite", "multilingual", "embeddinggemma", "none")
TRANSCRIPT_HOSTS = ("claude-code", "codex", "cursor", "gemini", "openclaw", "opencode", "vscode")
# In the order in which they run, so that each sees the work of those before it, and a second run finds nothing to do.
MAINTENANCE_STEPS = (
    "feedback",
    "prune",
    "extract",
    "distill",
    "classify",
    "consolidate",
    "contradictions",
    "reflect",
    "triage",
    "learn",
    "crystallize",
    "compact",
    "promote",
)
LANGUAGES = (
    "english arabic danish dutch finnish french german greek hungarian italian norwegian portuguese romanian "  # noqa: SIM905
    "russian spanish swedish tamil turkish".split()
)

T = TypeVar("T")


class Rule(NamedTuple):
    """What a setting may be set to, and where.

    `personal` values name hosts, keys or outside paths, so a vault's own config, which travels, cannot set them.
    """

    help: str
    choices: tuple[str, ...] = ()
    between: tuple[float, float] | None = None
    personal: bool = False


def _setting(default: T, help: str, **limits: Any) -> T:
    return field(default_factory=lambda: default, metadata={"rule": Rule(help, **limits)})


def _weight(default: float, help: str) -> float:
    return _setting(default, help, between=(0, 10))


@dataclass(frozen=True)
class NotesSettings:
    layout: str = _setting(
        "auto",
        "What counts as memory: standard (MEMORY.md, USER.md, memory/), flat (every note), or auto",
        choices=("auto", "standard", "flat"),
    )
    exclude: tuple[str, ...] = _setting((), "Notes and folders to leave out, as .gitignore patterns")
    extra_paths: dict[str, str] = _setting(  # noqa: RUF009
        {}, "Folders outside the vault to search as docs, by name; they appear as @name/", personal=True
    )
    scopes: dict[str, str] = _setting(  # noqa: RUF009
        {}, "The scope of notes that name none, by .gitignore pattern; the last match wins"
    )
    max_bytes: int = _setting(4_000_000, "Larger notes are skipped and named", between=(1, 32_000_000))
    language: str = _setting(
        "auto", "Whose word endings keywords ignore; auto tells note by note", choices=("auto", *LANGUAGES)
    )


@dataclass(frozen=True)
class ModelSettings:
    name: str = _setting(
        "auto", "auto (by the notes' language), another preset, a path, hf:OWNER/REPO[/FILE], or the endpoint's model"
    )
    endpoint: str = _setting("", "Base URL of an OpenAI-compatible server, which then gets your notes", personal=True)
    api_key_env: str = _setting("", "The environment variable that holds the endpoint's key", personal=True)
    query_prefix: str = _setting("", "Put before each query, in place of the preset's")
    document_prefix: str = _setting("", "Put before each entry, in place of the preset's")
    pooling: str = _setting("auto", "How token vectors become one", choices=("auto", "mean", "cls", "last"))
    max_tokens: int = _setting(0, "Longer text is embedded in windows; 0 takes the model's limit", between=(0, 8192))
    threads: int = _setting(0, "Threads for a local model; 0 chooses", between=(0, 256), personal=True)
    engine: str = _setting(
        "auto",
        "The build of llama.cpp for local models; auto takes native where it is installed and works",
        choices=("auto", "prebuilt", "native"),
        personal=True,
    )
    gpu: str = _setting(
        "auto",
        "Run local models on the GPU, which is Metal on a Mac; auto does so only with the native engine",
        choices=("auto", "on", "off"),
        personal=True,
    )


@dataclass(frozen=True)
class SearchSettings:
    limit: int = _setting(10, "Results when -n is not given", between=(1, 1000))
    keyword_weight: float = _weight(1.0, "Scales what an entry gets for its own words")
    vector_weight: float = _weight(0.8, "Scales what an entry gets for its closeness in meaning")
    file_weight: float = _weight(0.5, "Scales what an entry gets for the words of its section and its note")
    context_weight: float = _weight(0.3, "Weight of a word in an entry's headings, title or tags, against its own")
    neighbour_weight: float = _weight(1.0, "Scales the share that an entry gets of its neighbours' scores")
    date_weight: float = _weight(1.0, "Scales the boost for entries from a period that the query names")
    recency_weight: float = _weight(0.02, "Scales what an entry gets for being recent, and newer than others like it")
    half_life_days: float = _setting(
        0.0, "Halve a dated entry's score every so many days; 0 is off", between=(0, 36500)
    )
    diversity: float = _setting(
        0.3, "MMR: the share of its score that an entry loses to each near-duplicate above it", between=(0, 1)
    )
    rerank: bool = _setting(False, "Whether every search has a cross-encoder reorder its best hits")
    candidates: int = _setting(100, "How many entries each signal puts forward for scoring", between=(10, 5000))
    embed_seconds: float = _setting(5.0, "How long a search embeds new text, if no sidecar is at it", between=(0, 3600))


@dataclass(frozen=True)
class RecallSettings:
    max_chars: int = _setting(2000, "The most that recall gives for one prompt", between=(300, 100_000))
    min_fit: float = _setting(0.33, "Recall is silent unless the notes fit the prompt this well", between=(0, 1))
    deadline_seconds: float = _setting(2.0, "Past this, recall answers by keywords and hot facts", between=(0, 60))
    context_chars: int = _setting(8000, "The most that the opening context takes", between=(300, 1_000_000))
    task_chars: int = _setting(1000, "The most of that which active tasks take", between=(0, 100_000))
    procedure_chars: int = _setting(600, "The most of a prompt's recall that a procedure takes", between=(0, 100_000))
    capture: bool = _setting(True, "Whether hooks log what you ask to have remembered", personal=True)
    hand_over: str = _setting(
        "device",
        "Where a conversation leaves how far it got: device, vault (so that it syncs), or off",
        choices=("device", "vault", "off"),
        personal=True,
    )


@dataclass(frozen=True)
class ProjectSettings:
    memory: dict[str, str] = _setting(  # noqa: RUF009
        {}, "Whether memory is on or off, by folder; `vault projects off` and `on` write this", personal=True
    )
    names: dict[str, str] = _setting(  # noqa: RUF009
        {}, "The project that a folder belongs to; `vault projects set` writes this", personal=True
    )


@dataclass(frozen=True)
class TranscriptSettings:
    hosts: tuple[str, ...] = _setting(
        (), "Whose conversations are kept; `vault connect` adds its host", choices=TRANSCRIPT_HOSTS, personal=True
    )
    keep_days: int = _setting(0, "Older conversations are deleted; 0 is never", between=(0, 36_500), personal=True)
    keep_in: str = _setting(
        "device",
        "Where conversations are: device, or vault (so that they sync)",
        choices=("device", "vault"),
        personal=True,
    )


@dataclass(frozen=True)
class SidecarSettings:
    autostart: bool = _setting(
        True, "Whether searching, writing and agents start a sidecar when none is running", personal=True
    )
    idle_minutes: float = _setting(
        30.0, "A sidecar started on demand leaves after this long; 0 is never", between=(0, 525_600), personal=True
    )
    rescan_seconds: float = _setting(300.0, "How often it scans in case an event was missed", between=(1, 86_400))


@dataclass(frozen=True)
class SyncSettings:
    every_minutes: float = _setting(
        0.0, "How often the sidecar commits and syncs; 0 is never", between=(0, 525_600), personal=True
    )
    timeout_seconds: float = _setting(60.0, "How long a fetch or a push may take", between=(1, 86_400))


@dataclass(frozen=True)
class MaintenanceSettings:
    nightly: bool = _setting(False, "Whether the sidecar runs `vault maintain` each night", personal=True)
    hour: int = _setting(3, "The local hour for that; a missed night is made up", between=(0, 23), personal=True)
    skip: tuple[str, ...] = _setting((), "Steps that `vault maintain` leaves out", choices=MAINTENANCE_STEPS)
    hot_tokens: int = _setting(2000, "The most that hot facts take together", between=(0, 1_000_000))
    cold_days: int = _setting(180, "An ordinary fact that is unused for so long turns cold", between=(1, 36_500))
    memory_chars: int = _setting(
        6000, "Facts are promoted only while all of MEMORY.md is within this", between=(0, 20_000)
    )
    praise: tuple[str, ...] = _setting((), "Phrases or emoji with which you praise an answer, for the judge")
    corrections: tuple[str, ...] = _setting((), "Phrases or emoji with which you correct one, for the judge")


@dataclass(frozen=True)
class RecordSettings:
    stale_days: int = _setting(7, "A task that is untouched for so long is stale", between=(0, 36_500))
    close_days: int = _setting(30, "After so long, maintenance proposes to drop it", between=(1, 36_500))
    skills_folder: str = _setting("skills", "Where in the vault approved skills go", personal=True)
    key_file: str = _setting("", "This device's age key; by default credentials.key beside your config", personal=True)


@dataclass(frozen=True)
class ChatSettings:
    agent: str = _setting(
        "",
        "An agent that judges in `vault maintain`, headless, and then gets your notes: claude-code or codex; "
        "gemini is refused",
        choices=("", "claude-code", "codex", "gemini"),
        personal=True,
    )
    agent_model: str = _setting("", "The model that this agent uses, such as haiku; else its usual one", personal=True)
    name: str = _setting(
        "",
        "A model that judges if no agent is set: a GGUF's path, hf:OWNER/REPO/FILE, or the endpoint's model",
        personal=True,
    )
    endpoint: str = _setting("", "Base URL of an OpenAI-compatible server, which then gets your notes", personal=True)
    api_key_env: str = _setting("", "The environment variable that holds the endpoint's key", personal=True)
    timeout_seconds: float = _setting(300.0, "How long one answer may take", between=(0, 3600), personal=True)
    max_calls: int = _setting(
        10, "Batches that are judged in one run; the rest wait", between=(1, 1_000_000), personal=True
    )


@dataclass(frozen=True)
class Settings:
    notes: NotesSettings = field(default_factory=NotesSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    recall: RecallSettings = field(default_factory=RecallSettings)
    projects: ProjectSettings = field(default_factory=ProjectSettings)
    transcripts: TranscriptSettings = field(default_factory=TranscriptSettings)
    sidecar: SidecarSettings = field(default_factory=SidecarSettings)
    sync: SyncSettings = field(default_factory=SyncSettings)
    maintenance: MaintenanceSettings = field(default_factory=MaintenanceSettings)
    records: RecordSettings = field(default_factory=RecordSettings)
    chat: ChatSettings = field(default_factory=ChatSettings)
