"""All that can be chosen about a classifier, and its TOML form."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomli_w
from msgspec import Meta, inspect

from textcls.documents import to_label
from textcls.errors import ConfigError
lazy from textcls.files import read_text

Count = Annotated[int, Meta(ge=1, le=16_000_000)]
Repeats = Annotated[int, Meta(ge=1, le=100_000)]
Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]
Multiplier = Annotated[float, Meta(ge=0, le=100)]
Strength = Annotated[float, Meta(ge=0, le=2)]
Target = Annotated[float, Meta(ge=0, lt=1)]
View = Literal[
    "words", "characters", "bigrams", "punctuation", "pairs", "stems", "subwords", "tags"
]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Users' pickles hold the fields by position, so a new field goes last."""


class Terms(Section, frozen=True):
    """The views of each zone: the whole document, its first words and its last words."""

    body: tuple[View, ...] = ("words",)
    lead: tuple[View, ...] = ()
    tail: tuple[View, ...] = ()
    edge_words: Count = 25
    lead_weight: Positive = 0.5
    tail_weight: Positive = 0.4
    min_documents: Count = 1
    max_terms: Count = 1_000_000

    def __post_init__(self) -> None:
        if "words" not in self.body:
            raise ConfigError('terms.body must include "words"')


class Dictionaries(Section, frozen=True):
    """Paths of the user's word lists."""

    words: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    only: bool = False

    def __post_init__(self) -> None:
        if self.only and not (self.words or self.synonyms or self.classes):
            raise ConfigError("dictionaries.only needs words, synonyms or classes")


class Factors(Section, frozen=True):
    """Each default turns its factor off."""

    part_of_speech: Literal["all", "content", "nouns_verbs"] = "all"
    tag_weights: dict[str, Multiplier] = msgspec.field(default_factory=dict)
    title: Multiplier = 1.0
    heading: Multiplier = 1.0
    emphasis: Multiplier = 1.0
    minor: Multiplier = 1.0
    first_paragraph: Multiplier = 1.0
    last_paragraph: Multiplier = 1.0
    first_sentence: Multiplier = 1.0
    last_sentence: Multiplier = 1.0
    question: Multiplier = 1.0
    exclamation: Multiplier = 1.0
    summary: Multiplier = 1.0
    entropy: bool = False
    word_length: Strength = 0.0
    discrimination: Strength = 0.0
    diameter: Strength = 0.0
    first_location: Strength = 0.0
    deviation: Strength = 0.0


class Selection(Section, frozen=True):
    method: Literal["none", "frequency", "chi_square", "information_gain", "mutual_information"] = (
        "none"
    )
    keep: Count = 50_000


class Base(Section, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    unlabelled: bool = False  # also learn from the unlabelled text, under guessed labels

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


class Rocchio(Base, frozen=True):
    power: Annotated[float, Meta(gt=0, le=2)] = 1.0


class Bayes(Base, frozen=True):
    smoothing: Positive = 0.2


class SVM(Base, frozen=True):
    c: Positive = 1.0
    prior: Literal["none", "discrimination", "ratio"] = "discrimination"


class Neighbours(Base, frozen=True):
    k: Annotated[int, Meta(ge=1, le=1000)] = 20
    threshold: Annotated[float, Meta(ge=0)] = 0.0
    postings: Count = 100


class Network(Base, frozen=True):
    hidden: Annotated[int, Meta(ge=1, le=4096)] = 64
    epochs: Count = 4
    terms: Count = 20_000


class Tree(Base, frozen=True):
    depth: Count = 100
    terms: Count = 2_000


class Embedding(Base, frozen=True):
    """A linear model over the sum of a document's word vectors."""

    ridge: Positive = 2.5


BaseModel = Rocchio | Bayes | SVM | Neighbours | Network | Tree | Embedding


class Stacker(Section, frozen=True):
    kind: Literal["logistic", "svm", "adaboost"] = "logistic"
    form: Literal["best_base", "pooled", "full"] = "pooled"
    shrinkage: Positive = 50.0
    rounds: Annotated[int, Meta(ge=1, le=10_000)] = 60
    document_features: bool = True
    # How many times each example of a small class counts, for the classes where it is not 1.
    class_weights: dict[str, Repeats] = msgspec.field(default_factory=dict)


class Config(Section, frozen=True):
    search: bool = False  # keep the dictionaries and factors, and search for the rest
    weighting: Literal["tf", "idf", "tfidf", "tfc", "itc", "tfiwf"] = "itc"
    normalise: bool = True
    smooth: bool = True
    folds: Annotated[int, Meta(ge=2, le=100)] = 5
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    min_precision: Target = 0.0
    terms: Terms = Terms()
    dictionaries: Dictionaries = Dictionaries()
    factors: Factors = Factors()
    selection: Selection = Selection()
    models: Annotated[tuple[BaseModel, ...], Meta(min_length=1)] = (SVM(), Bayes(), Rocchio())
    stacker: Stacker = Stacker()
    max_unfamiliar: Annotated[float, Meta(ge=0, le=0.5)] = 0.003
    hierarchy: str = ""  # what parts the steps of a label's path
    min_recall: Target = 0.0
    # These stand in for the targets above, for the classes that they name.
    class_precision: dict[str, Target] = msgspec.field(default_factory=dict)
    class_recall: dict[str, Target] = msgspec.field(default_factory=dict)

    @property
    def uses_unlabelled(self) -> bool:
        return any(model.unlabelled for model in self.models)

    @property
    def uses_vectors(self) -> bool:
        return any(isinstance(model, Embedding) for model in self.models)


def to_config(values: Config | Mapping[str, Any]) -> Config:
    """Check a config, or make one of a mapping shaped like the TOML file."""
    try:
        return msgspec.convert(msgspec.to_builtins(values, enc_hook=_plain), Config)
    except msgspec.ValidationError as error:
        raise ConfigError(_with_choices(str(error), msgspec.to_builtins(values))) from None


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """Return a copy with the values of dotted keys replaced.

    >>> changed(Config(), {"factors.title": 3}).factors.title
    3.0
    """
    values = msgspec.to_builtins(config)
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (values.setdefault(section, {}) if section else values)[name] = value
    return to_config(values)


type Targets = float | Mapping[str, float]  # for all classes, or by class with "*" for the rest


def with_policy(
    config: Config,
    min_precision: Targets | None = None,
    min_recall: Targets | None = None,
    max_unfamiliar: float | None = None,
) -> Config:
    """Return a copy with each part of the policy that is given replaced whole."""
    changes: dict[str, Any] = {} if max_unfamiliar is None else {"max_unfamiliar": max_unfamiliar}
    for measure, given in (("precision", min_precision), ("recall", min_recall)):
        if given is not None:
            named = given if isinstance(given, Mapping) else {"*": given}
            by_class = {to_label(name): target for name, target in named.items()}
            changes |= {f"min_{measure}": by_class.pop("*", 0), f"class_{measure}": by_class}
    return changed(config, changes)


def model_names(config: Config) -> list[str]:
    """Name the base models by kind, with a number where a kind repeats."""
    kinds = ["self-trained " * model.unlabelled + model.kind for model in config.models]
    return [
        kind if kinds.count(kind) == 1 else f"{kind} {kinds[: i + 1].count(kind)}"
        for i, kind in enumerate(kinds)
    ]


def read_config(path: str | PathLike[str]) -> Config:
    """Read TOML. The paths in it are relative to the file."""
    try:
        config = to_config(tomllib.loads(read_text(Path(path))))
    except (tomllib.TOMLDecodeError, ConfigError) as error:
        raise ConfigError(f"{path}: {error}") from None
    return _with_paths(config, lambda file: os.path.normpath(Path(path).parent / file))


def write_config(config: Config, path: str | PathLike[str]) -> None:
    config = _with_paths(config, lambda file: os.path.relpath(file, Path(path).parent))
    Path(path).write_text(tomli_w.dumps(msgspec.to_builtins(config)), "utf-8")


def _with_paths(config: Config, change: Callable[[str], str]) -> Config:
    files = config.dictionaries
    lists = {"words": files.words, "synonyms": files.synonyms, "classes": files.classes}
    return changed(config, {f"dictionaries.{k}": [*map(change, v)] for k, v in lists.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike):
        return str(value)
    if hasattr(value, "tolist"):  # numpy's, as a parameter grid holds them
        return value.tolist()
    raise ConfigError(f"a config can't hold {value!r}")


def _with_choices(message: str, values: Any) -> str:
    """Put the key first in one of msgspec's errors, and add what would be right there."""
    problem, _, path = message.partition(" - at `$")
    path = path.strip(".`")
    info: Any = inspect.type_info(Config)
    choices: Any = ()
    for step in re.findall(r"\w+", path):
        if step.isdigit():
            info, values = info.item_type, values[int(step)]
        elif isinstance(info, inspect.StructType):
            info, values = next(f.type for f in info.fields if f.name == step), values[step]
        if isinstance(info, inspect.UnionType) and isinstance(values, dict):
            kinds = {getattr(member, "tag", ""): member for member in info.types}
            choices, info = kinds, kinds.get(str(values.get("kind")))
    if isinstance(info, inspect.LiteralType):
        choices = info.values
    elif isinstance(info, inspect.StructType) and "unknown field" in problem:
        choices = [field.name for field in info.fields]
    elif info is not None:
        choices = ()
    problem = re.sub(r"Object contains unknown field", "unknown key", problem)
    problem = re.sub(r"Invalid( enum)? value", "unknown value", problem)
    advice = f"; choose from {', '.join(choices)}" if choices else ""
    return f"{path}: {problem}{advice}" if path and path not in problem else problem + advice
