"""The settings of each file: what its manifest says, under what the user gave."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tepui import limits
from tepui.driver.manifest.patterns import matches
from tepui.driver.manifest.permutations import Axis, Choice, Key, flat, narrowed, nested, product
from tepui.driver.settings import Settings, as_text, settings_from
from tepui.driver.spec_ids import check_spec_ids, modules_in, specialised
from tepui.driver.variants import as_options, differences, request_of
from tepui.errors import LimitError, TepuiError, UsageError
from tepui.printable import one_line
from tepui.targets.registry import all_switches

if TYPE_CHECKING:
    from tepui.driver.manifest.reader import Section

NAME = "tepui.toml"


class Manifest:
    def __init__(self, file: str) -> None:
        from tepui.driver.manifest.document import Document
        from tepui.driver.manifest.reader import read_sections

        self.document = Document(file)
        self.folder = os.path.dirname(os.path.abspath(file))
        self.sections = read_sections(self.document)

    def parts_of(self, file: str) -> list[str]:
        return os.path.relpath(file or ".", self.folder).split(os.sep)

    def sections_of(self, file: str) -> list[Section]:
        path = self.parts_of(file)
        return [
            section
            for section in self.sections
            if (not section.place or any(matches(each, path) for each in section.patterns.values()))
            and not any(matches(each, path) for each in section.exceptions)
        ]


class Recipe:
    """What holds for the files that match the same sections. A later section wins over an earlier one."""

    def __init__(self, project: Project, manifest: Manifest | None, sections: list[Section]) -> None:
        self._project, self._manifest, self._sections = project, manifest, sections
        self.targets = next((each.targets for each in reversed(sections) if each.targets), ())
        self.skip = next((each.skip for each in reversed(sections) if each.skip is not None), False)
        self.places = {key: place for each in sections for key, place in each.places.items()}
        self.budget: Choice = {key: limit for each in sections for key, limit in each.budget.items()}

    def claims(self, suffix: str) -> bool:
        """Whether the manifest says that files with a suffix unknown to Tepui are in a language."""
        return bool(suffix) and any(
            ("language",) in each.axes
            and any(text.lower().endswith(suffix) for text in each.patterns.values())
            for each in self._sections
        )

    @cached_property
    def permutations(self) -> list[Settings]:
        if self._manifest is None:
            return [self._project.settings]
        axes: dict[Key, Axis] = {}
        for section in self._sections:
            axes = {key: axis for key, axis in axes.items() if key not in section.axes} | section.axes
        count = math.prod(map(len, axes.values()))
        if count > limits.PERMUTATIONS or count * len(axes) > limits.PERMUTED_OPTIONS:
            last = [each for each in self._sections if any(len(axis) > 1 for axis in each.axes.values())][-1]
            key = [key for key, axis in last.axes.items() if len(axis) > 1][-1]
            shown = f"{count:,}" if count < 1e12 else "too many"
            problem = (
                f"a file has {shown} permutations of {len(axes):,} options; "
                f"the limit is {limits.PERMUTATIONS:,}, with {limits.PERMUTED_OPTIONS:,} values in all"
            )
            raise self._manifest.document.mistake(
                last.places.get(key, (*last.place, *key)), problem, LimitError
            )
        exclusions = {place: rule for each in self._sections for place, rule in each.exclusions.items()}
        if not (choices := product(axes.values(), list(exclusions.values()))):
            raise self._manifest.document.mistake([*exclusions][-1], "the exclusions leave no permutation")
        return list(map(self._settings, narrowed(choices, self._project.given)))

    def _settings(self, choice: Choice) -> Settings:
        spec = tuple((key[1], as_text(value)) for key, value in choice.items() if key[0] == "spec")
        # A macro that is false is left undefined, so that `#ifdef` agrees with `#if`.
        kept = {
            key: value
            for key, value in choice.items()
            if key[0] != "spec" and not (key[0] == "defines" and value is False)
        }
        for_cost = tuple(key[1] for key in choice if key[0] in ("set", "trips"))
        folders = [folder for each in reversed(self._sections) for folder in each.include_dirs]
        options = nested(kept | self._project.given)
        options["include_dirs"] = [*self._project.settings.source.include_dirs, *folders]
        options |= {"plugins": self._project.settings.plugins, "disable": self._project.settings.disabled}
        for_targets = tuple(name for name in ("wave", *all_switches()) if (name,) in choice)
        return settings_from(options)._replace(
            offered_spec=spec, offered=for_cost, offered_options=for_targets
        )

    def where(self, key: Key) -> str:
        """The file and line that give an option."""
        assert self._manifest
        return f"{self._manifest.document.file}:{self._manifest.document.line_of(self.places[key])}"


class Project:
    """The manifests that one command meets. `options` are the user's `CompileOptions`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.settings = settings_from(options)
        self.given = flat(options)
        chosen = options.get("manifest")
        self._searches = chosen is None or chosen is True
        self._chosen = None if self._searches or chosen is False else Manifest(os.fspath(options["manifest"]))
        self._nearest: dict[str, Manifest | None] = {}
        self._recipes: dict[object, Recipe] = {}
        self._by_file: dict[str, Recipe] = {}

    def manifest_of(self, path: str) -> Manifest | None:
        """The nearest in a folder, or beside a file, or above, as far as the top of a Git checkout."""
        if not self._searches or path.startswith("<"):  # source text is in no folder
            return self._chosen
        return self._search(path if os.path.isdir(path) else os.path.dirname(path))

    def _search(self, folder: str) -> Manifest | None:
        absolute = os.path.abspath(folder)
        if absolute not in self._nearest:
            file, parent = os.path.join(absolute, NAME), os.path.dirname(absolute)
            shown = os.path.abspath if os.path.isabs(folder) else os.path.relpath
            if os.path.lexists(file):
                if not os.path.isfile(file):
                    raise UsageError("the manifest is not a plain file", shown(file))
                self._nearest[absolute] = Manifest(shown(file))
            elif parent == absolute or os.path.exists(os.path.join(absolute, ".git")):
                self._nearest[absolute] = None
            else:
                self._nearest[absolute] = self._search(shown(parent))
        return self._nearest[absolute]

    def recipe(self, file: str) -> Recipe:
        if file not in self._by_file:
            manifest = self.manifest_of(file)
            sections = manifest.sections_of(file) if manifest else []
            key = (manifest, *(each.place for each in sections))
            if key not in self._recipes:
                self._recipes[key] = Recipe(self, manifest, sections)
            self._by_file[file] = self._recipes[key]
        return self._by_file[file]

    def _first_settings(self, file: str) -> Settings:
        """For a command that takes one permutation. It says which, if there was a choice."""
        first, *others = self.recipe(file).permutations
        if others:
            options = as_options(differences([request_of(each) for each in (first, *others)])[0])
            which = f"the first of its {len(others) + 1:,} permutations{f' ({options})' * bool(options)}"
            warnings.warn(
                one_line(f"{file}: this is {which}; options such as -D choose another"), stacklevel=3
            )
        return first

    def settings_of(self, file: str, contents: bytes | None = None, *, checks_names: bool = True) -> Settings:
        """Its first permutation, with specialization constants by id, for which it has to load the file."""
        settings = self._first_settings(file)
        if not settings.offered_spec and not settings.named_spec:
            return settings
        from tepui.driver.entries import load_entries

        modules = modules_in(file, settings, lambda _, own: load_entries(file, own, contents))
        if checks_names:
            check_spec_ids(modules, self.settings)
        resolved = specialised(settings, modules)
        for name, _ in settings.offered_spec:
            alone = settings._replace(offered_spec=((name, ""),), named_spec=(), spec={})
            if all(modules) and not name.isdecimal() and not specialised(alone, modules).spec:
                where = self.recipe(file).where(("spec", name))
                warnings.warn(
                    one_line(f"{where}: {file} has no specialization constant {name}"), stacklevel=3
                )
        return resolved

    def mention_idle_patterns(self, folder: str, listing: Iterable[str]) -> None:
        """A pattern that fits none of the files below its manifest is likely a slip."""
        manifest = self.manifest_of(folder)
        if manifest is None or manifest.folder != os.path.abspath(folder):
            return
        paths = list(map(manifest.parts_of, listing))
        patterns = [item for each in manifest.sections if not each.skip for item in each.patterns.items()]
        idle = [
            item for item in patterns if ".." not in item[1] and not any(matches(item[1], p) for p in paths)
        ]
        for place, pattern in idle[:10]:
            problem: TepuiError = manifest.document.mistake(place, f"no file matches {pattern!r}")
            warnings.warn(str(problem), stacklevel=1)
