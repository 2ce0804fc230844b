"""Which models a file is judged for, when there are configs in subfolders.

Such a config may be a vendored project's. So it can only add: its models and markers, for the files below it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from ..core.errors import VocabauditError
from ..core.profile import Profile, Severity
from ..models import load_profiles
from ..project.config import CONFIG_NAMES, Config, read_config
from ..project.patterns import repository_root


@dataclass(frozen=True, eq=False)
class Scope:
    """What the files of a folder are judged for: the config there adds to the scope that is `above` it.

    `named` has the models that configs in subfolders name, which are among `profiles` too.
    """

    profiles: tuple[Profile, ...]
    named: tuple[Profile, ...] = ()
    configs: tuple[Config, ...] = ()  # those of the subfolders on the way here, outermost first
    above: "Scope | None" = None

    def layers(self) -> tuple[Profile, ...]:
        """The profiles to search for. The extra markers of each config form further profiles of the same names.

        Of two overlapping markers in one profile only one is found, so there a mild one could hide a severe one.
        """
        layers = list(self.profiles)
        for config in self.configs:
            if config.markers:
                layers += [replace(profile, markers=config.markers) for profile in self.profiles]
        return tuple(layers)

    def is_unsafe(self, marker_text: str) -> bool:
        """Whether the marker is high or critical for a model that is `named`."""
        return marker_text in self._unsafe_texts

    @cached_property
    def _unsafe_texts(self) -> set[str]:
        markers = [marker for profile in self.named for marker in self.extend(profile).markers]
        return {marker.text for marker in markers if marker.severity >= Severity.HIGH}

    def extend(self, profile: Profile) -> Profile:
        for config in self.configs:
            profile = config.extend(profile)
        return profile


class Scopes:
    """Finds the scope of each path. `profiles` are those of the `top` config, or those that the user named.

    With `add_models=False`, as after -m, a config in a subfolder adds only its extra markers. `read_earlier` gives the
    config at a path as a commit has it, and then none is read from disk.
    """

    def __init__(
        self,
        top: Config,
        profiles: tuple[Profile, ...],
        add_models: bool = True,
        is_survey: bool = False,
        read_earlier: Callable[[Path], Config | None] | None = None,
    ) -> None:
        self.is_survey = is_survey  # the profiles are the whole catalog, since no model was named
        self.base = Scope(profiles)
        self.notes: list[str] = []
        self.problems: list[str] = []  # what could not be used
        self.unsure: list[str] = []  # the folders of those configs, whose files were not judged in full
        self.inner: list[Scope] = []  # one for each config that was found in a subfolder
        self._top = top
        self._top_folder = str(top.path.parent) if top.path else None
        self._add_models = add_models
        self._read_earlier = read_earlier
        self._known = profiles
        self._by_folder: dict[str, Scope] = {}
        self._here = os.getcwd()

    def of_file(self, path: str) -> Scope:
        return self.of_folder(os.path.dirname(path))

    def of_folder(self, folder: str) -> Scope:
        if not self._top.allows_inner:
            return self.base
        folder = os.path.normpath(os.path.join(self._here, folder))
        unknown = []
        while folder not in self._by_folder and folder != self._top_folder:
            unknown.append(folder)
            if self._is_outermost(folder):
                break
            folder = os.path.dirname(folder)
        scope = self._by_folder.get(folder, self.base)
        for folder in reversed(unknown):
            scope = self._by_folder[folder] = self._enter(folder, scope)
        return scope

    def groups(self, paths: Iterable[str]) -> Iterator[tuple[tuple[Profile, ...], Iterator[str]]]:
        """The profiles to search for, each time with their paths. Use up one group before you ask for the next.

        The first group is that of the base scope, whose paths come while the walk goes on.
        """
        held: dict[Scope, list[str]] = {}
        in_base = self._hold_back_inner(paths, held)
        if first := next(in_base, None):
            if not self.base.profiles:
                raise VocabauditError(f"No config names a model for {first}. Name one with -m.")
            yield self.base.profiles, chain([first], in_base)
        # Each search takes time to prepare, and the packages of one repository often name the same models.
        alike: dict[object, list[Scope]] = {}
        for scope in held:
            names = tuple(profile.name for profile in scope.profiles)
            extra_markers = tuple(config.markers for config in scope.configs if config.markers)
            alike.setdefault((names, extra_markers), []).append(scope)
        for scopes in alike.values():
            yield scopes[0].layers(), chain.from_iterable(held[scope] for scope in scopes)

    def _hold_back_inner(self, paths: Iterable[str], held: dict[Scope, list[str]]) -> Iterator[str]:
        last_folder, scope = None, self.base
        for path in paths:
            folder = path.rpartition("/")[0]
            if folder != last_folder:  # a walk gives the files of a folder in a row
                last_folder, scope = folder, self.of_folder(folder)
            if scope is self.base:
                yield path
            else:
                held.setdefault(scope, []).append(path)

    def profiles(self) -> tuple[Profile, ...]:
        """Each model that was met so far, with all the extra markers that it has anywhere."""
        by_name = {profile.name: profile for profile in self.base.profiles}
        for scope in self.inner:
            for profile in scope.profiles:
                by_name[profile.name] = scope.extend(by_name.get(profile.name, profile))
        return tuple(by_name.values())

    def config_paths(self) -> list[Path | None]:
        return [scope.configs[-1].path for scope in self.inner]

    def _is_outermost(self, folder: str) -> bool:
        """Whether the search for configs ends here. Below the top config, it goes on past a submodule's root."""
        above = os.path.dirname(folder)
        if above in self._by_folder or (self._top_folder and Path(folder).is_relative_to(self._top_folder)):
            return False
        return above == folder or os.path.lexists(f"{folder}/.git")

    def _enter(self, folder: str, above: Scope) -> Scope:
        for name in CONFIG_NAMES:
            path = f"{folder}/{name}"
            if (self._read_earlier or os.path.lexists(path)) and (config := self._read(Path(path))):
                return self._add(config, above)
        return above

    def _project(self, path: Path) -> Path:
        """The folder outside which this config may make us read nothing."""
        if self._top.path and path.is_relative_to(self._top.path.parent):
            return repository_root(self._top.path.parent) or self._top.path.parent
        return repository_root(path.parent) or (Path(self._here) if path.is_relative_to(self._here) else path.parent)

    def _read(self, path: Path) -> Config | None:
        from .inner_models import check_inside

        try:
            if self._read_earlier:
                return self._read_earlier(path)
            check_inside(path, self._project(path))
            return read_config(path)
        except VocabauditError as error:
            self._say(path, f"{os.path.relpath(path)} was NOT used, so its models and markers were not checked.", error)
            return None

    def _add(self, config: Config, above: Scope) -> Scope:
        named = self._load_models(config) if self._add_models else []
        if config.excludes or config.accepted or config.fail_on or config.baseline:
            keys = "baseline, exclude" if config.baseline else "exclude"
            self.notes.append(f"{config.name} is in a subfolder, so its {keys}, accept and fail-on have no effect.")
        names = {profile.name for profile in above.profiles}
        new = {profile.name: profile for profile in named if profile.name not in names}
        if not named and not config.markers:
            return above
        added = [*(profile.name for profile in named), *(["extra markers"] if config.markers else [])]
        self.notes.append(f"{config.name} adds {', '.join(added)} for the files below it.")
        scope = Scope((*above.profiles, *new.values()), (*above.named, *named), (*above.configs, config), above)
        self.inner.append(scope)
        return scope

    def _load_models(self, config: Config) -> list[Profile]:
        """One model that cannot be loaded does not cost the others."""
        from .inner_models import load_inner_model

        assert config.path
        profiles = []
        for model in dict.fromkeys(config.models):
            try:
                earlier = config.earlier_model(model) if config.earlier_model else None
                profile = earlier or load_inner_model(model, config.path.parent, self._project(config.path))
            except VocabauditError as error:
                self._say(config.path, f"A model of {config.name} was NOT checked.", error)
            else:
                profiles.append(self._with_own_name(self._top.extend(profile)))
        return profiles

    def _with_own_name(self, profile: Profile) -> Profile:
        """A profile that only has the name of another gets a number, so that it cannot stand in for that one."""
        for known in self._known:
            is_namesake = known.name == profile.name or known.name.startswith(f"{profile.name} (")
            if is_namesake and known.markers == profile.markers:
                return known
        self._known = load_profiles([*self._known, profile])
        return self._known[-1]

    def _say(self, path: Path, what: str, error: VocabauditError) -> None:
        self.unsure.append(str(path.parent))
        self.problems.append(" ".join([what, *str(error).splitlines()]))
        self.notes.append(self.problems[-1])
